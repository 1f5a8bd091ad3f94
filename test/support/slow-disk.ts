import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { until } from '../sandbox/until';

/** Holds up each of a process's flushes, until the function that it returns is called. It needs strace, and leave to trace. */
export async function slowDisk(pid: number, delayMs: number): Promise<() => Promise<void>> {
  const calls = 'fsync,fdatasync';
  const flags = ['-f', '-o', '/dev/null', `--trace=${calls}`, `--inject=${calls}:delay_enter=${delayMs * 1000}`];
  const tracer = spawn('strace', [...flags, '-p', String(pid)], { stdio: ['ignore', 'ignore', 'pipe'] });
  let printed = '';
  tracer.stderr.on('data', (text) => (printed += text));
  await once(tracer, 'spawn');
  const closed = once(tracer, 'close');
  await until('strace to attach', () => printed.includes('attached'), 10_000).catch((cause) => {
    throw new Error(printed, { cause });
  });
  return async () => void (tracer.kill(), await closed);
}
