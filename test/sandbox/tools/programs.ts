import { execFile } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import path from 'node:path';

/** Something is missing that a person has to provide. The message is one line and says what to do. */
export class MissingTool extends Error {}

export interface Outcome {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

export interface RunOptions {
  readonly cwd?: string;
  /** Added to this process's environment. */
  readonly env?: Readonly<Record<string, string>>;
  readonly timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 15 * 60_000;

/** Runs a program to its end. Rejects only when it could not be started or did not exit by itself. */
export function attempt(program: string, args: readonly string[], options: RunOptions = {}): Promise<Outcome> {
  return new Promise((resolve, reject) => {
    const settings = {
      cwd: options.cwd,
      env: { ...process.env, ...options.env },
      timeout: options.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      maxBuffer: 256 * 1024 * 1024,
    };
    const child = execFile(program, args, settings, (error, stdout, stderr) => {
      const code = error ? error.code : 0;
      if (typeof code === 'number') resolve({ code, stdout, stderr });
      else reject(new Error(`${path.basename(program)} did not finish (${code ?? error?.signal})`));
    });
    child.stdin?.end();
  });
}

/** Runs a program and returns what it printed. A failure becomes an error of one line. */
export async function run(program: string, args: readonly string[], options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await attempt(program, args, options);
  if (code === 0) return stdout;
  const lastLine = (stderr.trim() || stdout.trim()).split('\n').at(-1);
  throw new Error(`${path.basename(program)} exited with ${code}: ${lastLine}`);
}

export function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Every executable of that name on PATH, in PATH's order. */
export function findOnPath(name: string): string[] {
  const directories = (process.env.PATH ?? '').split(path.delimiter).filter(Boolean);
  return directories.map((directory) => path.resolve(directory, name)).filter(isExecutable);
}

export function reasonOf(error: unknown): string {
  const message = (error as Partial<Error> | undefined)?.message ?? String(error);
  return message.replaceAll(/\s+/g, ' ').trim();
}

/** Like Promise.all, but lets everything finish first, so that a failure leaves no program running. */
export async function allFinished<T extends readonly unknown[] | []>(work: T) {
  await Promise.allSettled(work);
  return Promise.all(work);
}
