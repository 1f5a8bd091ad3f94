import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { until, type Sandbox } from '../sandbox';
import { ProcessGroup } from '../sandbox/support/process-group';
import { ensureTools } from '../sandbox/tools';
import { ensurePatroni } from '../sandbox/tools/patroni';
import { BUNDLES, printedBy, run, type Finished } from './run';

/** A named client's files, which the shipped agent keeps as it would on that client's machine. */
export class InstalledClient {
  private group!: ProcessGroup;

  /** `endpoints` are the members' URLs. */
  static async start(sandbox: Sandbox, stack: string, name: string, endpoints: string[]): Promise<InstalledClient> {
    const { physicalId } = sandbox.stack(stack)!.resources.find((r) => r.logicalId.includes(`Client${name}Issuer`))!;
    const client = new InstalledClient(sandbox, physicalId!, join(sandbox.directory, `client-${name}`), endpoints);
    const onCaChange = ['sh', '-c', 'printf x >> "$0"', client.file('ca-changes')];
    const flags = ['--secret', physicalId!, '--directory', client.directory, '--every', '2s'];
    const args = [join(BUNDLES, 'cdk-etcd-agent.js'), 'credentials', ...flags];
    args.push(...onCaChange.flatMap((word) => ['--on-ca-change', word]));
    const env = { ...sandbox.env, PATH: process.env.PATH };
    client.group = new ProcessGroup((await ensureTools()).node24, args, { env, stdio: 'ignore' });
    await client.untilFresh();
    return client;
  }

  private constructor(
    private readonly sandbox: Sandbox,
    private readonly secretArn: string,
    readonly directory: string,
    private readonly endpoints: string[],
  ) {}

  /** etcdctl's variables. */
  get env(): Record<string, string> {
    return {
      ETCDCTL_ENDPOINTS: this.endpoints.join(),
      ETCDCTL_CACERT: this.file('ca.pem'),
      ETCDCTL_CERT: this.file('cert.pem'),
      ETCDCTL_KEY: this.file('key.pem'),
    };
  }

  get pems(): { ca: string; cert: string; key: string } {
    return { ca: this.read('ca.pem'), cert: this.read('cert.pem'), key: this.read('key.pem') };
  }

  /** How often the command for a new CA has run. */
  get caChanges(): number {
    return existsSync(this.file('ca-changes')) ? this.read('ca-changes').length : 0;
  }

  async untilFresh(): Promise<void> {
    const { SecretString } = await new SecretsManager(this.sandbox.clientConfig).getSecretValue({
      SecretId: this.secretArn,
    });
    const { ca, cert, password } = JSON.parse(SecretString!);
    await until(
      'fresh files',
      () => this.pems.ca === ca && this.pems.cert === cert && (!password || this.read('password') === password),
    );
  }

  async etcdctl(...args: string[]): Promise<Finished> {
    return run(join((await ensureTools()).etcd.default.directory, 'etcdctl'), args, this.env);
  }

  /** The real `patronictl`, for the scope `db` under `/service/`. */
  async patronictl(...args: string[]): Promise<string> {
    const { ETCDCTL_CACERT: cacert, ETCDCTL_CERT: cert, ETCDCTL_KEY: key } = this.env;
    const login = { username: this.read('username'), password: this.read('password') };
    const hosts = this.endpoints.map((url) => new URL(url).host);
    const etcd3 = { protocol: 'https', hosts, cacert, cert, key, ...login };
    writeFileSync(this.file('patroni.yml'), JSON.stringify({ scope: 'db', etcd3 }));
    return printedBy(
      await run(join(await ensurePatroni(), 'patronictl'), ['-c', this.file('patroni.yml'), ...args], {
        LANG: 'C.UTF-8',
      }),
    );
  }

  stop(): Promise<void> {
    return this.group.kill();
  }

  private read(name: string): string {
    return readFileSync(this.file(name), 'utf8');
  }

  private file(name: string): string {
    return join(this.directory, name);
  }
}
