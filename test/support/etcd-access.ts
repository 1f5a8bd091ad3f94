import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import type { ClusterStatus } from '../../lib/cli/cluster/status-shape';
import { until, type Sandbox } from '../sandbox';
import { ensureTools } from '../sandbox/tools';
import { cdkEtcd, run, startCdkEtcd, type Finished } from './run';

export async function statusOf(sandbox: Sandbox, stack: string): Promise<ClusterStatus> {
  const { stdout, stderr } = await cdkEtcd(sandbox.env, 'status', stack, '--json');
  const status = JSON.parse(stdout);
  if ('error' in status) throw new Error(stderr);
  return status;
}

/** One `status --watch` serves the whole wait, since starting the command for each look would take up a core. */
export async function untilStatus(
  sandbox: Sandbox,
  stack: string,
  what: string,
  holds: (status: ClusterStatus) => unknown,
): Promise<ClusterStatus> {
  const watch = () => startCdkEtcd(sandbox.env, 'status', stack, '--json', '--watch', '--every', '0.3s');
  let watching = watch();
  const probe = () => {
    const { stdout, stderr } = watching.printed;
    if (watching.hasEnded()) watching = watch();
    const line = stdout.split('\n').at(-2);
    if (!line || line.startsWith('{"error"')) throw new Error(stderr);
    const status: ClusterStatus = JSON.parse(line);
    if (!holds(status)) throw new Error(line);
    return status;
  };
  return until(what, probe, 120_000, 50).finally(() => watching.stop());
}

/** A client of a deployed cluster that knows only what the stack exports, as a user's would. */
export class EtcdAccess {
  /** `exportPrefix` is the cluster's, such as `Main-Etcd`. */
  static async open(sandbox: Sandbox, exportPrefix: string): Promise<EtcdAccess> {
    const exports = sandbox.exports();
    const command = new GetSecretValueCommand({ SecretId: exports[`${exportPrefix}-ClientSecretArn`] });
    const { SecretString } = await new SecretsManagerClient(sandbox.clientConfig).send(command);
    const pems = JSON.parse(SecretString!);
    const directory = join(sandbox.directory, `${exportPrefix}-tls`);
    mkdirSync(directory, { recursive: true });
    for (const name of ['ca', 'cert', 'key'])
      writeFileSync(join(directory, `${name}.pem`), pems[name], { mode: 0o600 });
    const program = join((await ensureTools()).etcd.default.directory, 'etcdctl');
    return new EtcdAccess(sandbox, new URL(exports[`${exportPrefix}-Endpoint`]!).hostname, pems, directory, program);
  }

  private constructor(
    private readonly sandbox: Sandbox,
    readonly dnsName: string,
    readonly pems: { ca: string; cert: string; key: string },
    private readonly directory: string,
    readonly program: string,
  ) {}

  /** The sandbox keeps DNS records but serves none, so the name is resolved here. */
  addresses(): string[] {
    return this.sandbox.resolve(this.dnsName);
  }

  env(addresses = this.addresses()): Record<string, string> {
    return {
      ETCDCTL_ENDPOINTS: addresses.map((address) => `https://${address}:2379`).join(','),
      ETCDCTL_CACERT: join(this.directory, 'ca.pem'),
      ETCDCTL_CERT: join(this.directory, 'cert.pem'),
      ETCDCTL_KEY: join(this.directory, 'key.pem'),
    };
  }

  /** Runs the real etcdctl, and returns what it printed. */
  async etcdctl(args: string[], addresses?: string[]): Promise<string> {
    const { code, stdout, stderr }: Finished = await run(this.program, args, this.env(addresses));
    if (code !== 0) throw new Error(`etcdctl ${args.join(' ')} exited with ${code}: ${stderr}`);
    return stdout.trim();
  }

  /** Returns the write's revision. */
  async put(key: string, value: string, addresses?: string[]): Promise<number> {
    return JSON.parse(await this.etcdctl(['put', key, value, '-w', 'json'], addresses)).header.revision;
  }

  get(key: string, addresses?: string[]): Promise<string> {
    return this.etcdctl(['get', key, '--print-value-only'], addresses);
  }

  /** From that member's own copy of the data. */
  readAt(address: string, key: string): Promise<string> {
    return this.etcdctl(['get', key, '--print-value-only', '--consistency=s'], [address]);
  }

  async members(): Promise<{ name: string; id: string; isLearner: boolean }[]> {
    const rows = (await this.etcdctl(['member', 'list'])).split('\n').map((line) => line.split(', '));
    return rows
      .map((row) => ({ id: row[0]!, name: row[2]!, isLearner: row[5] === 'true' }))
      .sort((a, b) => a.name.localeCompare(b.name));
  }
}
