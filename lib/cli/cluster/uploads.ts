import { randomUUID } from 'node:crypto';
import type { Bucket } from '../../aws/bucket';
import { STATE_KEYS } from '../../model/layout';
import { seal } from '../../snapshots/file-format';

/** The state bucket, and the keys of the members that are to read there. */
export interface Recipient {
  readonly state: Bucket;
  readonly transferKeys: readonly string[];
}

/** For as long as `work` takes, the state bucket holds this content, encrypted for those members. */
export async function withUpload<T>(
  { state, transferKeys }: Recipient,
  suffix: string,
  content: AsyncIterable<Uint8Array>,
  work: (location: string) => Promise<T>,
): Promise<T> {
  const key = STATE_KEYS.upload(`${randomUUID()}${suffix}.zst.age`);
  await state.upload(key, await seal(content, transferKeys));
  try {
    return await work(state.url(key));
  } finally {
    // What is left behind can be read by them alone, and goes with the stack.
    await state.remove(key).catch(() => undefined);
  }
}
