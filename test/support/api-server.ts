import { generateKeyPairSync, randomInt, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { ProcessGroup } from '../sandbox/support/process-group';
import { ensureApiServer } from '../sandbox/tools/kubernetes';
import { until } from '../sandbox/until';

/** A real kube-apiserver with nothing else of Kubernetes, on a loopback address of its own. */
export class ApiServer {
  private readonly address = `127.${randomInt(1, 255)}.${randomInt(0, 256)}.${randomInt(1, 255)}`;
  private readonly token = randomUUID();
  private group!: ProcessGroup;

  /** `etcd` holds etcdctl's variables. */
  static async start(parent: string, etcd: Record<string, string>, flags: string[] = []): Promise<ApiServer> {
    const server = new ApiServer(mkdtempSync(join(parent, 'apiserver-')));
    const { directory, address, token } = server;
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(join(directory, 'key.pem'), privateKey.export({ type: 'sec1', format: 'pem' }));
    writeFileSync(join(directory, 'tokens.csv'), `${token},admin,admin,system:masters\n`);
    const tls = { cafile: etcd.ETCDCTL_CACERT, certfile: etcd.ETCDCTL_CERT, keyfile: etcd.ETCDCTL_KEY };
    const args = [
      `--etcd-servers=${etcd.ETCDCTL_ENDPOINTS}`,
      ...Object.entries(tls).flatMap(([flag, file]) => (file ? `--etcd-${flag}=${file}` : [])),
      ...[`--bind-address=${address}`, `--advertise-address=${address}`, '--secure-port=6443', '--cert-dir=.'],
      ...['--service-account-key-file=key.pem', '--service-account-signing-key-file=key.pem'],
      ...['--service-account-issuer=https://kubernetes.test', '--service-cluster-ip-range=10.96.0.0/24'],
      ...['--token-auth-file=tokens.csv', '--endpoint-reconciler-type=none', '--watch-cache=false', ...flags],
    ];
    const log = openSync(join(directory, 'log'), 'w');
    server.group = new ProcessGroup(await ensureApiServer(), args, {
      cwd: directory,
      env: {},
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    await until('kube-apiserver', () => server.send('GET', '/readyz'), 180_000).catch(async (error) => {
      await server.stop();
      throw new Error(readFileSync(join(directory, 'log'), 'utf8').slice(-2000), { cause: error });
    });
    return server;
  }

  private constructor(private readonly directory: string) {}

  async create(path: string, name: string, fields: object = {}): Promise<void> {
    await this.send('POST', `/api/v1/${path}`, { metadata: { name }, ...fields });
  }

  /** Returns how long each write took, or why it failed. It begins ten a second, whether or not the last has ended. */
  async writingDuring(work: () => Promise<unknown>): Promise<{ tookMs: number; failure?: string }[]> {
    const writes: Promise<{ tookMs: number; failure?: string }>[] = [];
    const write = async () => {
      const beganMs = performance.now();
      const failure = await this.create('namespaces/default/configmaps', randomUUID()).then(() => undefined, String);
      return { tookMs: performance.now() - beganMs, failure };
    };
    const pace = setInterval(() => writes.push(write()), 100);
    await work().finally(() => clearInterval(pace));
    return Promise.all(writes);
  }

  /** Each object as `namespace/name@resourceVersion`. */
  async versions(path: string): Promise<string[]> {
    const { items } = JSON.parse(await this.send('GET', `/api/v1/${path}`));
    return items.map(({ metadata }: any) => `${metadata.namespace ?? ''}/${metadata.name}@${metadata.resourceVersion}`);
  }

  stop(): Promise<void> {
    return this.group.kill();
  }

  private async send(method: string, path: string, body?: object): Promise<string> {
    const headers = { authorization: `Bearer ${this.token}`, 'content-type': 'application/json' };
    const ca = readFileSync(join(this.directory, 'apiserver.crt'));
    const sent = request({ host: this.address, port: 6443, servername: 'kubernetes', ca, method, path, headers });
    const [response] = await once(sent.end(body && JSON.stringify(body)), 'response');
    const answer = await text(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path} gave ${response.statusCode}: ${answer}`);
    return answer;
  }
}
