import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const SWEEP_EVERY_BYTES = 8 * 1024 * 1024;

type Collect = (options: { type: 'minor' }) => void;

let collect: Collect | undefined;
let unswept = 0;

/**
 * Call this for each buffer that streams by. V8 lets some 64 MB of dead buffers pile up before it looks at them, which
 * costs that much memory and its page faults. Collecting only the young objects takes about a millisecond.
 */
export function sweepAfter(bytes: number): void {
  unswept += bytes;
  if (unswept < SWEEP_EVERY_BYTES) return;
  unswept = 0;
  if (!collect) {
    // Buffers in flight count against a small heap's room to grow. With too little, V8 runs full collections non-stop.
    setFlagsFromString('--expose-gc --heap-growing-percent=200');
    collect = runInNewContext('gc') as Collect;
  }
  collect({ type: 'minor' });
}
