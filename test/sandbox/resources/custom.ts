import { randomUUID } from 'node:crypto';
import type { Properties } from '../cloudformation/stack';
import { Unmodelled } from '../errors';
import { physicalName, type Context, type Provisioned, type ResourceType } from './type';
import { waitFor, type Settle } from './waiting';

const LARGEST_RESPONSE = 4096;
const LONGEST_TIMEOUT_SECONDS = 3600;
const NO_RESPONSE =
  'CloudFormation did not receive a response from your Custom Resource. Please check your logs for requestId';

export const customResource: ResourceType = {
  properties: 'any',
  create(context) {
    // A create that fails or is cancelled still gets a Delete, under a made-up id if it named none.
    context.resource.physicalId = physicalName(context);
    return ask(context, 'Create');
  },
  async update(context, previous) {
    if (previous.ServiceToken === context.properties.ServiceToken) return ask(context, 'Update', previous);
    if (context.rollingBack) return undefined;
    throw new Error('Modifying service token is not allowed.');
  },
  delete: (context) => ask(context, 'Delete'),
};

async function ask(context: Context, requestType: string, previous?: Properties): Promise<Provisioned> {
  const { cloud, stack, resource, properties } = context;
  const { ServiceToken, ServiceTimeout = LONGEST_TIMEOUT_SECONDS } = properties;
  if (!String(ServiceToken).startsWith('arn:aws:lambda:')) throw new Unmodelled(`the service token ${ServiceToken}`);
  const handler = cloud.functions.get(ServiceToken);
  if (!handler) throw new Error(`Function not found: ${ServiceToken}`);
  if (!(Number(ServiceTimeout) >= 1 && Number(ServiceTimeout) <= LONGEST_TIMEOUT_SECONDS)) {
    throw new Error(`ServiceTimeout must be between 1 and ${LONGEST_TIMEOUT_SECONDS} seconds`);
  }

  const echoed = { StackId: stack.id, RequestId: randomUUID(), LogicalResourceId: resource.logicalId };
  const expire = ({ reject }: Settle<Buffer>) => reject(new Error(`${NO_RESPONSE} [${echoed.RequestId}].`));
  const body = await waitFor<Buffer>(context, { ms: Number(ServiceTimeout) * 1000, expire }, ({ resolve, reject }) => {
    const request = {
      ...echoed,
      RequestType: requestType,
      ServiceToken,
      ResponseURL: cloud.front.callbackUrl(resolve),
      ResourceType: resource.type,
      PhysicalResourceId: requestType === 'Create' ? undefined : resource.physicalId,
      ResourceProperties: stringifyScalars(properties),
      OldResourceProperties: previous && stringifyScalars(previous),
    };
    handler.deliver(request).catch(reject);
  });

  if (body.length > LARGEST_RESPONSE) throw new Error('Response object is too long.');
  const response = JSON.parse(body.toString());
  const physicalId = response.PhysicalResourceId;
  for (const [field, value] of Object.entries(echoed)) {
    if (response[field] !== value) throw new Error(`Invalid ${field} in the response`);
  }
  if (typeof physicalId !== 'string' || physicalId === '' || physicalId.length > 1024) {
    throw new Error('Invalid PhysicalResourceId');
  }
  if (requestType === 'Create') resource.physicalId = physicalId;
  if (response.Status !== 'SUCCESS') {
    throw new Error(
      `Received response status [${response.Status}] from custom resource. Message returned: ${response.Reason} (RequestId: ${echoed.RequestId})`,
    );
  }
  return { physicalId, attributes: stringifyScalars(response.Data ?? {}) };
}

function stringifyScalars(value: unknown): any {
  const isScalar = (field: unknown) => typeof field === 'number' || typeof field === 'boolean';
  return JSON.parse(JSON.stringify(value, (_, field) => (isScalar(field) ? String(field) : field)));
}
