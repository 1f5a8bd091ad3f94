import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 20;

/** For a long synchronous walk, during which an agent must go on with its rounds. */
export async function* inSlices<T>(items: Iterable<T>, signal?: AbortSignal): AsyncGenerator<T> {
  let beganMs = performance.now();
  for (const item of items) {
    yield item;
    if (performance.now() - beganMs < SLICE_MS) continue;
    await nextTurn();
    signal?.throwIfAborted();
    beganMs = performance.now();
  }
}
