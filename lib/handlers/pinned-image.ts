import { GetParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import * as z from 'zod';
import { clientConfig, deadline, hasErrorName } from '../aws/client-config';
import { PermanentError } from '../model/errors';
import { retry, type ResourceEvent, type ResourceResult } from './custom-resource';

const Properties = z.object({ parameterName: z.string() });

/** Looks an image up once and keeps it as its physical id. To look again, the template uses a new logical id. */
export async function handlePinnedImage(event: ResourceEvent): Promise<ResourceResult> {
  if (event.RequestType !== 'Create') return { physicalId: event.PhysicalResourceId };
  const { parameterName } = Properties.parse(event.ResourceProperties);
  return { physicalId: await retry(() => readImageId(parameterName)) };
}

async function readImageId(name: string): Promise<string> {
  const notAnImage = new PermanentError(`SSM parameter ${name} does not name an image in this Region.`);
  try {
    const { Parameter } = await new SSMClient(clientConfig()).send(new GetParameterCommand({ Name: name }), deadline());
    if (!Parameter?.Value?.startsWith('ami-')) throw notAnImage;
    return Parameter.Value;
  } catch (error) {
    throw hasErrorName(error, 'ParameterNotFound', 'ParameterVersionNotFound') ? notAnImage : error;
  }
}
