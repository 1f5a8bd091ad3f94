import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const SWEEP_EVERY_BYTES = 8 * 1024 * 1024;

type Collect = (options: { type: 'minor' }) => void;

let collect: Collect | undefined;
let unswept = 0;

/**
 * Fits the heap to streaming. Only the first call counts. Buffers in flight count against the heap's room to grow, and
 * with too little V8 runs full collections non-stop. So the smaller a program's heap is, the larger a share it needs.
 */
export function tuneHeap(growingPercent = 200): Collect {
  if (collect) return collect;
  // Under a stream of short-lived objects, V8 would grow their space by over 100 MB, and be no faster for it.
  setFlagsFromString(`--expose-gc --semi-space-growth-factor=1 --heap-growing-percent=${growingPercent}`);
  return (collect = runInNewContext('gc') as Collect);
}

/**
 * Call this for each buffer that streams by. V8 lets some 64 MB of dead buffers pile up before it looks at them, which
 * costs that much memory and its page faults. Collecting only the young objects takes about a millisecond.
 */
export function sweepAfter(bytes: number): void {
  unswept += bytes;
  if (unswept < SWEEP_EVERY_BYTES) return;
  unswept = 0;
  tuneHeap()({ type: 'minor' });
}
