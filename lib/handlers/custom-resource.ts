import { setTimeout as sleep } from 'node:timers/promises';
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { messageOf, PermanentError } from '../model/errors';

export type ResourceEvent = CloudFormationCustomResourceEvent;

export interface ResourceResult {
  readonly physicalId: string;
}

export type ResourceHandler = (event: ResourceEvent) => Promise<ResourceResult>;

/** A whole response may have 4096 bytes, of which the ids can take nearly 2000. */
const REASON_BYTES = 2000;
const TIME_TO_RESPOND_MS = 30_000;
const NEVER_CREATED = 'never-created';

/** Runs a handler and always answers CloudFormation, which would otherwise wait for an hour. */
export async function serveResource(
  event: ResourceEvent,
  handler: ResourceHandler,
  remainingMs: number,
): Promise<void> {
  const existingId = event.RequestType === 'Create' ? NEVER_CREATED : event.PhysicalResourceId;
  const finished = new AbortController();
  const outOfTime = sleep(remainingMs - TIME_TO_RESPOND_MS, undefined, { signal: finished.signal }).then(() => {
    throw new Error(`${event.RequestType} did not finish within Lambda's time limit`);
  });
  let response: object;
  try {
    const nothingToDelete = event.RequestType === 'Delete' && existingId === NEVER_CREATED;
    const work = nothingToDelete ? { physicalId: existingId } : handler(event);
    response = { Status: 'SUCCESS', PhysicalResourceId: (await Promise.race([work, outOfTime])).physicalId };
  } catch (error) {
    console.error(JSON.stringify({ resource: event.LogicalResourceId, error: messageOf(error) }));
    response = { Status: 'FAILED', PhysicalResourceId: existingId, Reason: fitting(messageOf(error)) };
  } finally {
    finished.abort();
  }
  const { StackId, RequestId, LogicalResourceId } = event;
  await retry(() => respond(event.ResponseURL, { ...response, StackId, RequestId, LogicalResourceId }), 4);
}

/** In JSON a character takes up to six bytes. */
function fitting(reason: string): string {
  const characters = Array.from(reason.slice(0, REASON_BYTES));
  while (Buffer.byteLength(JSON.stringify(characters.join(''))) > REASON_BYTES) characters.pop();
  return characters.join('');
}

async function respond(url: string, response: object): Promise<void> {
  // Bytes, because fetch gives a string a Content-Type, which the URL's signature does not allow.
  const body = new TextEncoder().encode(JSON.stringify(response));
  const { ok, status } = await fetch(url, { method: 'PUT', body, signal: AbortSignal.timeout(5_000) });
  if (!ok) throw new Error(`CloudFormation's response URL answered ${status}`);
}

/** For work that is safe to repeat. Seven tries span a minute, about as long as a new permission takes to spread. */
export async function retry<T>(work: () => Promise<T>, tries = 7): Promise<T> {
  for (let tried = 1; ; tried++) {
    try {
      return await work();
    } catch (error) {
      if (tried === tries || error instanceof PermanentError) throw error;
      await sleep(500 * 2 ** tried);
    }
  }
}

/** Asks until there is no complaint or the time is up, and returns the last complaint. */
export async function lastingComplaint(
  ask: () => Promise<string | undefined>,
  ms: number,
): Promise<string | undefined> {
  const giveUpAt = Date.now() + ms;
  for (;;) {
    const complaint = await ask().catch(messageOf);
    if (complaint === undefined || Date.now() >= giveUpAt) return complaint;
    await sleep(1_000);
  }
}
