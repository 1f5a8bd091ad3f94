import { generateKeyPairSync, randomInt, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { ProcessGroup } from '../sandbox/support/process-group';
import { ensureKubernetes } from '../sandbox/tools/kubernetes';
import { until } from '../sandbox/until';
import { resolving, type Names } from './names';

/** A real kube-apiserver with no nodes, on a loopback address of its own. */
export class ApiServer {
  private readonly address = `127.${randomInt(1, 255)}.${randomInt(0, 256)}.${randomInt(1, 255)}`;
  private readonly token = randomUUID();
  private readonly groups: ProcessGroup[] = [];

  /** `etcd` holds etcdctl's variables, unless the flags say how to reach it. */
  static async start(
    parent: string,
    etcd: Record<string, string>,
    flags: string[] = [],
    names?: Names,
  ): Promise<ApiServer> {
    const server = new ApiServer(mkdtempSync(join(parent, 'apiserver-')));
    const { directory, address, token } = server;
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(join(directory, 'key.pem'), privateKey.export({ type: 'sec1', format: 'pem' }));
    writeFileSync(join(directory, 'tokens.csv'), `${token},admin,admin,system:masters\n`);
    const access = {
      servers: etcd.ETCDCTL_ENDPOINTS,
      cafile: etcd.ETCDCTL_CACERT,
      certfile: etcd.ETCDCTL_CERT,
      keyfile: etcd.ETCDCTL_KEY,
    };
    const [program, ...args] = [
      ...(names ? resolving(directory, names) : []),
      await ensureKubernetes('kube-apiserver'),
      ...Object.entries(access).flatMap(([flag, value]) => (value ? `--etcd-${flag}=${value}` : [])),
      ...[`--bind-address=${address}`, `--advertise-address=${address}`, '--secure-port=6443', '--cert-dir=.'],
      ...['--service-account-key-file=key.pem', '--service-account-signing-key-file=key.pem'],
      ...['--service-account-issuer=https://kubernetes.test', '--service-cluster-ip-range=10.96.0.0/24'],
      ...['--token-auth-file=tokens.csv', '--endpoint-reconciler-type=none', '--watch-cache=false', ...flags],
    ];
    server.spawn('log', program!, args);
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

  /** The real kube-controller-manager, with all of its default controllers. */
  async startControllers(): Promise<void> {
    const cluster = {
      server: `https://${this.address}:6443`,
      'certificate-authority': 'apiserver.crt',
      'tls-server-name': 'kubernetes',
    };
    const config = {
      ...{ apiVersion: 'v1', kind: 'Config', 'current-context': 'own' },
      clusters: [{ name: 'own', cluster }],
      users: [{ name: 'own', user: { token: this.token } }],
      contexts: [{ name: 'own', context: { cluster: 'own', user: 'own' } }],
    };
    writeFileSync(join(this.directory, 'kubeconfig'), JSON.stringify(config));
    const flags = [
      '--kubeconfig=kubeconfig',
      '--secure-port=0',
      '--leader-elect=false',
      '--flex-volume-plugin-dir=plugins',
    ];
    const keys = ['--service-account-private-key-file=key.pem', '--root-ca-file=apiserver.crt'];
    this.spawn('controllers.log', await ensureKubernetes('kube-controller-manager'), [...flags, ...keys]);
    await until(
      'the controllers',
      () => this.send('GET', '/api/v1/namespaces/default/serviceaccounts/default'),
      120_000,
      500,
    );
  }

  async stop(): Promise<void> {
    await Promise.all(this.groups.map((group) => group.kill()));
  }

  private spawn(logName: string, program: string, args: string[]): void {
    const log = openSync(join(this.directory, logName), 'w');
    const options = {
      cwd: this.directory,
      env: { PATH: process.env.PATH },
      stdio: ['ignore', log, log] as ['ignore', number, number],
    };
    this.groups.push(new ProcessGroup(program, args, options));
    closeSync(log);
  }

  /** Returns the answer's body. */
  async send(method: string, path: string, body?: object): Promise<string> {
    const headers = {
      authorization: `Bearer ${this.token}`,
      'content-type': `application/${method === 'PATCH' ? 'merge-patch+' : ''}json`,
    };
    const ca = readFileSync(join(this.directory, 'apiserver.crt'));
    const sent = request({ host: this.address, port: 6443, servername: 'kubernetes', ca, method, path, headers });
    const [response] = await once(sent.end(body && JSON.stringify(body)), 'response');
    const answer = await text(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path} gave ${response.statusCode}: ${answer}`);
    return answer;
  }
}
