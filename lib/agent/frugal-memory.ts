import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/**
 * Has V8 favour memory over speed, which suits an agent that idles for hours beside the real work. Left alone, it
 * compiles and hoards its way to about 100 MB. Returns a function that gives free memory back to the system.
 */
export function beFrugal(): () => void {
  setFlagsFromString('--optimize-for-size --semi-space-growth-factor=1 --no-sparkplug --no-maglev --no-turbofan');
  return memoryReleaser();
}

/** Returns a function that shrinks the heap as far as it will go, which takes about a tenth of a second. */
export function memoryReleaser(): () => void {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as (options: object) => void;
  return () => collect({ type: 'major', execution: 'sync', flavor: 'last-resort' });
}
