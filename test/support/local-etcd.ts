import { randomInt } from 'node:crypto';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createAuthority, issueLeaf, type KeyPair } from '../../lib/etcd/certificates';
import type { Target } from '../../lib/etcd/grpc/connection';
import { ProcessGroup } from '../sandbox/support/process-group';
import { ensureTools, type EtcdBuild } from '../sandbox/tools';
import { until } from '../sandbox/until';
import { run } from './run';

export interface LocalEtcdOptions {
  readonly build?: EtcdBuild;
  /** Mutual TLS on the client port. The client's certificate names `root`. */
  readonly tls?: boolean;
  /** Signs that certificate, and is the only one that is trusted. */
  readonly authority?: KeyPair;
  readonly flags?: readonly string[];
  /** An existing data directory to start on. */
  readonly dataDirectory?: string;
}

/** One etcd that no stack owns, on a loopback address of its own. */
export class LocalEtcd {
  readonly address = `127.${randomInt(1, 255)}.${randomInt(0, 256)}.${randomInt(1, 255)}`;
  readonly directory = mkdtempSync(join(tmpdir(), 'local-etcd-'));
  readonly url: string;
  /** For `EtcdClient`. */
  target: Target;
  /** For etcdctl and cdk-etcd. */
  readonly env: Record<string, string>;
  private group?: ProcessGroup;

  static async start(options: LocalEtcdOptions = {}): Promise<LocalEtcd> {
    const etcd = new LocalEtcd(options.build ?? (await ensureTools()).etcd.default, options);
    if (options.tls) await etcd.issueCertificates();
    await etcd.resume();
    return etcd;
  }

  private constructor(
    readonly build: EtcdBuild,
    private readonly options: LocalEtcdOptions,
  ) {
    this.url = `${options.tls ? 'https' : 'http'}://${this.address}:2379`;
    this.target = { url: this.url };
    this.env = { ETCDCTL_API: '3', ETCDCTL_ENDPOINTS: this.url };
  }

  get dataDirectory(): string {
    return resolve(this.directory, this.options.dataDirectory ?? 'data');
  }

  /** Runs the real etcdctl, and returns what it printed. */
  async etcdctl(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await run(join(this.build.directory, 'etcdctl'), args, this.env);
    if (code !== 0) throw new Error(`etcdctl ${args.join(' ')} exited with ${code}: ${stderr}`);
    return stdout.trim();
  }

  /** Starts the process, again after `kill`, and waits until it serves. */
  async resume(): Promise<void> {
    const { tls, flags = [] } = this.options;
    const peer = `http://${this.address}:2380`;
    const args = [
      ...[
        `--data-dir=${this.dataDirectory}`,
        `--listen-client-urls=${this.url}`,
        `--advertise-client-urls=${this.url}`,
      ],
      ...[`--listen-peer-urls=${peer}`, `--initial-advertise-peer-urls=${peer}`, `--initial-cluster=default=${peer}`],
      ...(tls ? ['--client-cert-auth', '--trusted-ca-file=ca.pem', '--cert-file=cert.pem', '--key-file=key.pem'] : []),
      ...flags,
    ];
    const logFile = join(this.directory, 'log');
    const log = openSync(logFile, 'w');
    const options = { cwd: this.directory, env: {}, stdio: ['ignore', log, log] as ['ignore', number, number] };
    this.group = new ProcessGroup(join(this.build.directory, 'etcd'), args, options);
    closeSync(log);
    await until('etcd to serve', () => {
      const printed = readFileSync(logFile, 'utf8');
      if (!/serving (client traffic|(insecure )?client requests)/.test(printed)) throw new Error(printed.slice(-500));
      return true;
    });
  }

  async kill(): Promise<void> {
    await this.group?.kill();
  }

  async stop(): Promise<void> {
    await this.kill();
    rmSync(this.directory, { recursive: true, force: true });
  }

  private async issueCertificates(): Promise<void> {
    const authority = this.options.authority ?? (await createAuthority('test CA'));
    const leaf = await issueLeaf(authority, { commonName: 'root', names: [this.address], days: 1 });
    const tls = { ca: authority.cert, ...leaf };
    for (const [name, pem] of Object.entries(tls)) {
      const file = join(this.directory, `${name}.pem`);
      writeFileSync(file, pem);
      this.env[`ETCDCTL_${name === 'ca' ? 'CACERT' : name.toUpperCase()}`] = file;
    }
    this.target = { url: this.url, tls };
  }
}
