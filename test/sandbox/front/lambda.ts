import type { ServerResponse } from 'node:http';
import type { Cloud } from '../cloud';
import { AwsError } from '../errors';

/** The function that a request's path asks to invoke, if it does. */
export function invokedName(path: string): string | undefined {
  return /^\/2015-03-31\/functions\/([^/]+)\/invocations$/.exec(path)?.[1];
}

/** A synchronous invocation. Lambda answers 200 even if the function fails, and says so in a header. */
export async function invoke(cloud: Cloud, name: string, event: unknown, response: ServerResponse): Promise<void> {
  const target = cloud.functions.get(cloud.arn('lambda', `function:${name}`));
  if (!target) throw new AwsError('ResourceNotFoundException', `Function not found: ${name}`, 404);
  const { result = null, error } = await target.invoke(event);
  if (error === undefined) response.end(JSON.stringify(result));
  else response.writeHead(200, { 'x-amz-function-error': 'Unhandled' }).end(JSON.stringify({ errorMessage: error }));
}
