import { execFile } from 'node:child_process';

export interface RunOptions {
  /** Exit codes, besides 0, that are answers and not failures. */
  readonly answers?: readonly number[];
  /** In place of this process's. */
  readonly env?: NodeJS.ProcessEnv;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** A program that failed. Its message is the first line of its complaint. */
export class RunError extends Error {
  constructor(
    message: string,
    readonly stderr: string,
  ) {
    super(message);
  }
}

/** Runs a program, found on the PATH, with no shell. */
export function run(
  [program, ...args]: readonly [string, ...string[]],
  { answers = [], env, timeoutMs = 120_000, signal }: RunOptions = {},
): Promise<{ code: number; stdout: string; stderr: string }> {
  return new Promise((resolve, reject) => {
    const options = { timeout: timeoutMs, signal, env };
    execFile(program, args, options, (error, stdout, stderr) => {
      const code = error ? error.code : 0;
      if (typeof code === 'number' && (code === 0 || answers.includes(code))) resolve({ code, stdout, stderr });
      else reject(new RunError(stderr.trim().split('\n')[0] || `${program} failed (${code ?? error?.signal})`, stderr));
    });
  });
}
