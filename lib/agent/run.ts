import { execFile } from 'node:child_process';

export interface RunOptions {
  /** Exit codes, besides 0, that are answers and not failures. */
  readonly answers?: readonly number[];
  readonly env?: Readonly<Record<string, string>>;
}

const TIMEOUT_MS = 120_000;

/** Runs a program, found on the PATH, with no shell. */
export function run(
  [program, ...args]: readonly [string, ...string[]],
  { answers = [], env }: RunOptions = {},
): Promise<{ code: number; stdout: string; stderr: string }> {
  return new Promise((resolve, reject) => {
    execFile(program, args, { timeout: TIMEOUT_MS, env: { ...process.env, ...env } }, (error, stdout, stderr) => {
      const code = error ? error.code : 0;
      if (typeof code === 'number' && (code === 0 || answers.includes(code))) resolve({ code, stdout, stderr });
      else reject(new Error(stderr.trim().split('\n')[0] || `${program} failed (${code ?? error?.signal})`));
    });
  });
}
