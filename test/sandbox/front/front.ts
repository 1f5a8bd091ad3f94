import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import type { Cloud } from '../cloud';
import { cloudFormationApi } from '../cloudformation/api';
import { ec2Api } from '../ec2/api';
import { AwsError, messageOf, Unmodelled } from '../errors';
import type { Audit } from '../iam/audit';
import { listen, type Listener } from '../support/http';
import { forward } from './forward';
import { answerLocation, locateBucket, requireLocalArn, trackBucket } from './homes';
import { invoke, invokedName } from './lambda';
import { OPERATOR, SANDBOX } from './principals';
import { forwardToMinio, objectsToDelete, s3Action } from './s3';
import { requireTimelySignature, skewOf } from './signing-time';
import { stsApi } from './sts';
import { parseQuery, sendError, sendJson, sendQueryResult, type QueryApi } from './wire';

export interface Call {
  /** The name of the caller's role, or `operator`. */
  readonly principal: string;
  /** As in a signature: `s3`, `ec2`, `cloudformation`, `kms`, `lambda`, `logs`, `secretsmanager`, `ssm` or `sts`. */
  readonly service: string;
  readonly action: string;
  readonly method: string;
  /** Decoded, and without the query. For S3 it is `/bucket/key`. */
  readonly path: string;
  /** The request's parameters. For S3 they are those of the query, and the `Objects` of a `DeleteObjects`. */
  readonly input: Readonly<Record<string, any>>;
  /** Only those that can change who may make the call, and the user agent. */
  readonly headers: Readonly<IncomingHttpHeaders>;
  /** How far ahead of the real time it was signed. */
  readonly skewSeconds?: number;
}

export interface Fault {
  readonly status: number;
  readonly code: string;
}

/** An underscore cannot start a bucket's name, so this hides nothing in S3. */
export const CALLBACK_PATH = '/_callbacks/';
const BURST_MS = 5_000;
const MOTO_SERVICES = ['kms', 'logs', 'secretsmanager', 'ssm'];
const KEPT_HEADERS = ['if-match', 'if-none-match', 'x-amz-checksum-mode', 'user-agent'];
/** What the CDK CLI reads to explain a failure. It does without, as it does for an operator who lacks the permission. */
const DIAGNOSTICS = /(LookupEvents|FilterLogEvents|\/functions\/[^/]+\/configuration)$/;

/** Ends a request with no answer. */
class Unreachable extends Error {}

/** A Region's AWS services. Its address serves every Region: a request goes to the one that it is signed for. */
export class Front {
  readonly calls: Call[] = [];
  private readonly faults = new Set<Fault & { match: (call: Call) => boolean }>();
  private readonly holds = new Set<(call: Call) => boolean>();
  private readonly unanswered = new Set<ServerResponse>();
  private readonly callbacks = new Map<string, (body: Buffer) => void>();
  private readonly apis: Record<string, QueryApi>;
  /** When CloudFormation will have worked off the calls that it has taken. */
  private busyUntilMs = 0;
  private listener!: Listener;

  constructor(private readonly cloud: Cloud) {
    this.apis = { cloudformation: cloudFormationApi(cloud), ec2: ec2Api(cloud), sts: stsApi(cloud.principals) };
  }

  get url(): string {
    return this.listener.url;
  }

  async start(address: string): Promise<void> {
    this.listener = await listen(address, (request, response) => void this.serve(request, response));
  }

  stop(): Promise<void> {
    return this.listener.close();
  }

  failRequests(match: (call: Call) => boolean, fault: Fault): () => void {
    const entry = { ...fault, match };
    this.faults.add(entry);
    return () => void this.faults.delete(entry);
  }

  holdRequests(match: (call: Call) => boolean): () => void {
    this.holds.add(match);
    return () => void this.holds.delete(match);
  }

  /** Breaks off the requests to this Region that are under way, at whichever address they came in. */
  dropRequests(): void {
    for (const response of this.unanswered) reset(response);
  }

  /** Stands in for a presigned S3 URL to which CloudFormation expects an answer. */
  callbackUrl(receive: (body: Buffer) => void): string {
    const path = CALLBACK_PATH + randomUUID();
    this.callbacks.set(path, receive);
    return this.url + path;
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    let service = 's3';
    try {
      const url = new URL(this.url + request.url);
      if (url.pathname.startsWith(CALLBACK_PATH)) return await this.serveCallback(request, response, url);
      const credential = /Credential=([^,\s]+)/.exec(request.headers.authorization ?? '')?.[1];
      const scope = (credential ?? url.searchParams.get('X-Amz-Credential') ?? '').split('/');
      const [accessKeyId = '', , region] = scope;
      service = scope[3] ?? service;
      const principal = this.cloud.principals.find(accessKeyId);
      if (!principal) throw new AwsError('AccessDenied', 'The request has no access key that the sandbox issued', 403);
      await this.cloud.regions.get(region).front.route(request, response, url, principal, service);
    } catch (error) {
      if (error instanceof Unreachable) return reset(response);
      this.cloud.problems.note(error);
      if (error instanceof AwsError) return sendError(response, service, error);
      if (request.socket.destroyed) return;
      this.cloud.problems.fault(error);
      sendError(response, service, new AwsError('InternalFailure', messageOf(error), 500));
    }
  }

  private async route(
    request: IncomingMessage,
    response: ServerResponse,
    url: URL,
    principal: string,
    service: string,
  ): Promise<void> {
    const { backends, parameters } = this.cloud;
    this.unanswered.add(response);
    response.once('close', () => this.unanswered.delete(response));
    const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => KEPT_HEADERS.includes(name)));
    const [method, path] = [request.method ?? '', decodeURIComponent(url.pathname)];
    const call = { principal, service, method, path, headers, skewSeconds: skewOf(request) };
    if (service === 's3') {
      const action = s3Action(request, url);
      const body = action === 'DeleteObjects' ? await buffer(request) : undefined;
      const input = { ...Object.fromEntries(url.searchParams), ...(body && { Objects: objectsToDelete(body) }) };
      const s3Call = { ...call, action, input };
      const ifMissing = this.admit(s3Call, locateBucket(this.cloud, s3Call, response));
      if ([...this.holds].some((match) => match(s3Call))) return;
      if (answerLocation(this.cloud, s3Call, response)) return;
      trackBucket(this.cloud, s3Call, request, response);
      response.once('close', () => response.statusCode === 404 && ifMissing?.());
      return forwardToMinio(request, response, await backends.minio(), body);
    }

    const body = await buffer(request);
    if (MOTO_SERVICES.includes(service)) {
      const action = String(request.headers['x-amz-target']).split('.').at(-1)!;
      const input = JSON.parse(body.toString() || '{}');
      this.admit({ ...call, action, input });
      requireLocalArn(this.cloud, { ...call, action, input });
      const Value = action === 'GetParameter' ? parameters.builtIn.get(input.Name) : undefined;
      if (Value) return sendJson(response, 200, { Parameter: { Name: input.Name, Type: 'String', Value } });
      const host = await backends.moto();
      return forward(request, response, { host, path: '/', headers: { ...request.headers, host }, body });
    }

    const functionName = service === 'lambda' ? invokedName(path) : undefined;
    if (functionName) {
      if (request.headers['x-amz-invocation-type']) throw new Unmodelled('an invocation type');
      this.admit({ ...call, action: 'Invoke', input: { FunctionName: functionName } });
      return invoke(this.cloud, functionName, JSON.parse(body.toString() || '{}'), response);
    }

    const { Action: action = request.headers['x-amz-target'] ?? call.path, ...input } = parseQuery(body.toString());
    this.admit({ ...call, action, input });
    const handler = this.apis[service]?.[action];
    if (!handler) throw new Unmodelled(`the action ${service}:${action}`);
    sendQueryResult(response, service, action, (await handler(input, principal)) ?? {});
  }

  /** S3 gives a `redirect` before it asks IAM. */
  private admit(call: Call, redirect?: AwsError): ReturnType<Audit['note']> {
    const isOwn = call.principal === SANDBOX;
    if (!isOwn) this.calls.push(call);
    const ifMissing = isOwn || redirect ? undefined : this.cloud.regions.audit.note(call, this.cloud);
    if (this.cloud.isAway) throw new Unreachable();
    if (redirect) throw redirect;
    if (isOwn) return undefined;
    requireTimelySignature(call);
    const fault = [...this.faults].find(({ match }) => match(call));
    if (fault) throw new AwsError(fault.code, 'The test made this request fail', fault.status);
    if (call.service === 'cloudformation') this.throttle();
    if (call.principal === OPERATOR && DIAGNOSTICS.test(call.action)) {
      throw new AwsError('AccessDeniedException', "The sandbox keeps no trail, and no function's log", 403);
    }
    return ifMissing;
  }

  private throttle(): void {
    const nowMs = performance.now();
    const busyUntilMs = Math.max(this.busyUntilMs, nowMs) + 1000 / this.cloud.readings.cloudFormationCallsPerSecond;
    if (busyUntilMs - nowMs > BURST_MS) throw new AwsError('Throttling', 'Rate exceeded', 400);
    this.busyUntilMs = busyUntilMs;
  }

  private async serveCallback(request: IncomingMessage, response: ServerResponse, url: URL): Promise<void> {
    const receive = this.callbacks.get(url.pathname);
    // The real URL is signed for a PUT with no content type.
    if (!receive || request.method !== 'PUT' || request.headers['content-type']) {
      throw new AwsError('SignatureDoesNotMatch', 'The URL is signed for a PUT with no Content-Type', 403);
    }
    receive(await buffer(request));
    response.end();
  }
}

function reset({ socket }: ServerResponse): void {
  if (socket && !socket.destroyed) socket.resetAndDestroy();
}
