import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { randomHex } from './account';
import { ProcessGroup } from './support/process-group';

export interface CdkOptions {
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly cwd?: string;
  readonly onOutput?: (text: string) => void;
}

export interface CdkResult {
  readonly code: number;
  /** Standard output and standard error, interleaved. */
  readonly output: string;
}

const REPOSITORY = resolve(__dirname, '../..');
/** What could send the CLI, or the app that it runs, to a real account or through a proxy. */
const NOT_INHERITED = /^(AWS_.*|CDK_DEFAULT_.*|(HTTPS?|ALL|NO)_PROXY)$/i;

/** Runs the unmodified CDK CLI. */
export class CdkCli {
  private readonly groups: ProcessGroup[] = [];

  constructor(
    private readonly sandboxEnv: Readonly<Record<string, string>>,
    private readonly directory: string,
  ) {}

  async run(args: readonly string[], { env, cwd = REPOSITORY, onOutput }: CdkOptions = {}): Promise<CdkResult> {
    const inherited = Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name));
    const app = option(args, '--app', '-a');
    const isAssembly = app !== undefined && existsSync(resolve(cwd, app, 'manifest.json'));
    const hasOutput = isAssembly || option(args, '--output', '-o') !== undefined;
    // The CLI locks its output directory, so runs that overlap each need their own.
    const outputArgs = hasOutput ? [] : ['--output', join(this.directory, `cdk.out-${randomHex(8)}`)];
    const group = new ProcessGroup(
      process.env.CDK_ETCD_USER_NODE ?? process.execPath,
      [join(REPOSITORY, 'node_modules/.bin/cdk'), ...args, '--no-notices', ...outputArgs],
      { cwd, env: { ...Object.fromEntries(inherited), ...this.sandboxEnv, ...env }, stdio: ['ignore', 'pipe', 'pipe'] },
    );
    this.groups.push(group);

    let output = '';
    for (const stream of [group.leader.stdout, group.leader.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => {
        output += text;
        onOutput?.(text);
      });
    }
    const [code] = await once(group.leader, 'close');
    await group.kill();
    return { code: code ?? 1, output };
  }

  async stop(): Promise<void> {
    await Promise.all(this.groups.map((group) => group.kill()));
  }
}

function option(args: readonly string[], long: string, short: string): string | undefined {
  const index = args.findIndex((arg) => arg === long || arg === short);
  return index >= 0 ? args[index + 1] : args.find((arg) => arg.startsWith(`${long}=`))?.slice(long.length + 1);
}
