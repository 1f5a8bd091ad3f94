import { execFile, spawn } from 'node:child_process';
import { join } from 'node:path';

export interface Finished {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Tests run on Node 24, as the agent does. The commands that users run use the Node that `npm test` was run with. */
export const USER_NODE = process.env.CDK_ETCD_USER_NODE ?? process.execPath;

export const BUNDLES = join(__dirname, '../../bundles');

/** Runs a program with only the given variables and the PATH, so that it cannot find a real AWS account. */
export function run(
  program: string,
  args: readonly string[],
  env: Record<string, string> = {},
  cwd?: string,
): Promise<Finished> {
  return new Promise((resolve, reject) => {
    const options = {
      cwd,
      env: { PATH: process.env.PATH, AWS_EC2_METADATA_DISABLED: 'true', ...env },
      maxBuffer: 2 ** 28,
    };
    execFile(program, args, options, (error, stdout, stderr) => {
      if (error && typeof error.code !== 'number') reject(error);
      else resolve({ code: Number(error?.code ?? 0), stdout, stderr });
    });
  });
}

/** A program's output, if it succeeded. Otherwise it fails with the end of all that it printed. */
export function printedBy({ code, stdout, stderr }: Finished): string {
  if (code !== 0) throw new Error(`It exited with ${code}:\n${stdout.slice(-3000)}\n${stderr.slice(-3000)}`);
  return stdout;
}

/** Runs the shipped `cdk-etcd` bundle. */
export function cdkEtcd(env: Record<string, string>, ...args: string[]): Promise<Finished> {
  return run(USER_NODE, [join(BUNDLES, 'cdk-etcd.js'), ...args], env);
}

/** Starts it, for a command that does not end by itself. `printed` grows as it prints. */
export function startCdkEtcd(env: Record<string, string>, ...args: string[]) {
  const child = spawn(USER_NODE, [join(BUNDLES, 'cdk-etcd.js'), ...args], { env });
  const printed = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (text) => (printed[name] += text));
  return {
    printed,
    hasEnded: () => (child.exitCode ?? child.signalCode) !== null,
    stop: (signal?: NodeJS.Signals) => void child.kill(signal),
  };
}
