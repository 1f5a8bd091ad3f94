import { XMLBuilder } from 'fast-xml-parser';
import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import type { AwsError } from '../errors';

/** The actions of one service that speaks AWS's query protocol: a form in, XML out. */
export type QueryApi = Record<string, (input: any, principal: string) => object | void | Promise<object | void>>;

const QUERY_SERVICES = ['cloudformation', 'sts', 'iam', 'autoscaling', 'sns'];
const builder = new XMLBuilder();

/** Turns `Tags.member.1.Key=a` and EC2's `VolumeId.1=b` into objects and arrays. */
export function parseQuery(body: string): any {
  const input = {};
  for (const [name, value] of new URLSearchParams(body)) {
    const path = name.split('.').filter((part) => part !== 'member');
    const keys = path.map((part) => (/^\d+$/.test(part) ? Number(part) - 1 : part));
    let parent: any = input;
    keys.slice(0, -1).forEach((key, index) => {
      if (!Object.hasOwn(parent, key)) parent[key] = typeof keys[index + 1] === 'number' ? [] : {};
      parent = parent[key];
    });
    parent[keys.at(-1)!] = value;
  }
  return input;
}

export function sendQueryResult(response: ServerResponse, service: string, action: string, result: object): void {
  const body =
    service === 'ec2'
      ? { requestId: randomUUID(), ...toXmlShape(result, 'item') }
      : { [`${action}Result`]: toXmlShape(result, 'member'), ResponseMetadata: { RequestId: randomUUID() } };
  sendXml(response, 200, { [`${action}Response`]: body });
}

export function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/x-amz-json-1.1' }).end(JSON.stringify(body));
}

export function sendError(response: ServerResponse, service: string, { code, message, status }: AwsError): void {
  const error = { Code: code, Message: message };
  if (service === 's3') sendXml(response, status, { Error: error });
  else if (service === 'ec2') sendXml(response, status, { Response: { Errors: { Error: error } } });
  else if (QUERY_SERVICES.includes(service)) sendXml(response, status, { ErrorResponse: { Error: error } });
  else sendJson(response, status, { __type: code, message });
}

function sendXml(response: ServerResponse, status: number, document: object): void {
  response.writeHead(status, { 'content-type': 'text/xml' }).end(builder.build(document));
}

function toXmlShape(value: any, itemName: string): any {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return { [itemName]: value.map((item) => toXmlShape(item, itemName)) };
  if (typeof value !== 'object') return value;
  const present = Object.entries(value).filter(([, field]) => field !== undefined);
  return Object.fromEntries(present.map(([name, field]) => [name, toXmlShape(field, itemName)]));
}
