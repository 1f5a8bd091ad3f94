// A namespace is deleted under a real API server and its controllers, while others go on writing.
import { Duration } from 'aws-cdk-lib';
import { until, type Call } from '../sandbox';
import { ApiServer } from '../support/api-server';
import type { EtcdAccess } from '../support/etcd-access';
import { EtcdData } from '../support/etcd-data';
import { untilLogged } from '../support/restoring';
import { printedBy, startCdkEtcd } from '../support/run';
import { STACK, Story } from '../support/story';

let apiServer: ApiServer;
afterAll(() => apiServer?.stop());

const story = new Story();
let etcd: EtcdAccess;
let before: string[];
let deletedAt: { revision: number; time: string };
let undo: string;
const others = { names: [] as string[], pace: undefined as NodeJS.Timeout | undefined };
afterAll(() => clearInterval(others.pace));

const RESOURCES = [
  ...['secrets', 'services', 'configmaps', 'serviceaccounts', 'pods', 'persistentvolumeclaims'].map(
    (name) => `api/v1/*/${name}`,
  ),
  ...['apis/apps/v1/*/deployments', 'apis/apps/v1/*/replicasets', 'apis/example.com/v1/*/widgets'],
].map((path) => `/${path.replace('*', 'namespaces/payments')}`);
const NAMESPACE = '/api/v1/namespaces/payments';
const KEY = '/registry/namespaces/payments';

const get = async (path: string) => JSON.parse(await apiServer.send('GET', path));
const post = (resource: string, name: string, fields: object = {}) =>
  apiServer.send('POST', RESOURCES.find((path) => path.endsWith(resource)) ?? resource, {
    ...fields,
    metadata: { name, ...(fields as any).metadata },
  });
const revert = (...args: string[]) => story.cli('revert', STACK, ...args);
const pasted = (command: string) => story.cli(...command.split(' ').slice(1), '--yes');

/** Each as its resource, name and UID. */
async function objects(): Promise<string[]> {
  const lists = await Promise.all(
    RESOURCES.map(async (path) =>
      (await get(path)).items.map(({ metadata }: any) => `${path.split('/').at(-1)} ${metadata.name} ${metadata.uid}`),
    ),
  );
  return [...lists.flat(), `namespace ${(await get(NAMESPACE)).metadata.uid}`];
}

async function define(plural: string, kind: string, scope: string): Promise<void> {
  const versions = [
    {
      name: 'v1',
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    },
  ];
  const spec = { group: 'example.com', scope, names: { plural, kind }, versions };
  await post('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', `${plural}.example.com`, { spec });
  await until(`${plural} to be served`, () => get(`/apis/example.com/v1/${plural}`));
}

story.chapter('a namespace has a Deployment, Secrets, a Service, a claim and a custom resource', async () => {
  await story.deploy({ snapshots: { changeLog: { maxDelay: Duration.seconds(2) } } });
  etcd = await story.etcd();
  apiServer = await ApiServer.start(story.sandbox.directory, etcd.env());
  await Promise.all([define('widgets', 'Widget', 'Namespaced'), define('tenants', 'Tenant', 'Cluster')]);
  await apiServer.startControllers();

  await post('/api/v1/namespaces', 'payments');
  await post('/apis/example.com/v1/tenants', 'payments', { apiVersion: 'example.com/v1', kind: 'Tenant' });
  await post('/apis/rbac.authorization.k8s.io/v1/clusterroles', 'payments');
  const widget = JSON.parse(
    await post('widgets', 'ledger', { apiVersion: 'example.com/v1', kind: 'Widget', spec: { size: 3 } }),
  );
  const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Widget', name: 'ledger', uid: widget.metadata.uid }];
  // More than one transaction takes.
  for (let count = 0; count < 130; count++)
    await post('secrets', `key-${count}`, { stringData: { key: `secret-${count}` } });
  await post('secrets', 'owned', { metadata: { ownerReferences } });
  const labels = { app: 'api' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'api', image: 'example.com/api' }] } };
  await post('deployments', 'api', { spec: { replicas: 3, selector: { matchLabels: labels }, template } });
  await post('services', 'api', { spec: { type: 'LoadBalancer', selector: labels, ports: [{ port: 80 }] } });
  const storage = { storage: '1Gi' };
  await post('persistentvolumeclaims', 'data', {
    spec: { volumeName: 'deleted-with-it', accessModes: ['ReadWriteOnce'], resources: { requests: storage } },
  });

  const isComplete = (all: string[]) =>
    all.filter((each) => /^(pods|serviceaccounts|configmaps) /.test(each)).length === 5;
  before = await until(
    'the controllers to fill it',
    () => objects().then((all) => isComplete(all) && all),
    60_000,
    500,
  );
  await story.untilStatus('a snapshot', ({ lastSnapshot }) => lastSnapshot);
  const write = (name: string) =>
    apiServer.create('namespaces/default/configmaps', name).then(() => others.names.push(name), String);
  let count = 0;
  others.pace = setInterval(() => void write(`other-${count++}`), 200);
});

story.chapter('it is deleted, and history finds the moment', async () => {
  await post('configmaps', 'slow', { metadata: { finalizers: ['example.com/slow'] } });
  await apiServer.send('DELETE', NAMESPACE);
  await apiServer.send('DELETE', '/apis/rbac.authorization.k8s.io/v1/clusterroles/payments');

  const isTerminating = ({ object }: any) => object?.deletedAt;
  deletedAt = await until(
    'the log',
    async () => (await story.json('history', STACK, KEY, '--since', '10m ago')).events.find(isTerminating),
    60_000,
    1_000,
  );

  expect(printedBy(await story.cli('history', STACK, KEY))).toContain(
    `${deletedAt.revision}  PUT     ${KEY}  <v1 Namespace payments (terminating)`,
  );
});

story.chapter('a revert is refused while it is terminating, and to a moment at which it was', async () => {
  const early = await revert('--namespace=payments', `--revision=${deletedAt.revision - 1}`, '--yes');
  const late = await revert('--namespace=payments', `--revision=${deletedAt.revision}`, '--yes');

  expect(early).toMatchObject({ code: 1, stderr: expect.stringContaining('still terminating') });
  expect(late).toMatchObject({ code: 1, stderr: expect.stringContaining('already being deleted') });
  await apiServer.send('PATCH', `${NAMESPACE}/configmaps/slow`, { metadata: { finalizers: null } });
  await until(
    'it to be gone',
    () =>
      get(NAMESPACE).then(
        () => false,
        (error) => /gave 404/.test(error.message),
      ),
    120_000,
    500,
  );
});

story.chapter('a dry run, and a revert that is not confirmed, show the plan and write nothing', async () => {
  const moment = `--revision=${deletedAt.revision - 1}`;
  const plan = printedBy(await revert('--namespace=payments', moment, '--dry-run'));

  expect(await revert('--namespace=payments', moment)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('more, which --dry-run lists'),
  });
  expect(plan).toContain('/registry/example.com/widgets/payments/ledger');
  expect(plan).not.toMatch(/clusterroles|tenants/);
  expect(plan).toContain('The volume deleted-with-it of claim payments/data has been deleted');
  expect(plan).toContain('Service payments/api gets a new load balancer');
  expect(await etcd.etcdctl(['get', '/registry/secrets/payments/', '--prefix', '--keys-only'])).toBe('');
});

story.chapter('one revert brings it back with the same UIDs, and nothing restarts', async () => {
  const withoutSlow = async () => (await objects()).filter((each) => !each.includes(' slow '));
  const bringBack = async () =>
    ({ undo } = await story.json(
      'revert',
      STACK,
      '--namespace=payments',
      `--revision=${deletedAt.revision - 1}`,
      '--yes',
    ));
  const restarts = await story.stepsDuring(bringBack, /stopping|starting/);

  expect([await withoutSlow(), restarts, undo]).toEqual([before, [], 'kubectl delete namespace payments']);
  expect((await get(`${NAMESPACE}/secrets/key-7`)).data.key).toBe(Buffer.from('secret-7').toString('base64'));

  // The others' 300 writes take a minute.
  const written = others.names.length;
  await until('a minute of writes', () => others.names.length > written + 300, 180_000, 1_000);
  clearInterval(others.pace);
  expect(await withoutSlow()).toEqual(before);
  const names = (await get('/api/v1/namespaces/default/configmaps')).items.map(({ metadata }: any) => metadata.name);
  expect(names).toEqual(expect.arrayContaining(others.names));
  await expect(get('/apis/rbac.authorization.k8s.io/v1/clusterroles/payments')).rejects.toThrow('404');
});

story.chapter('usage knows its resources, and status its size', async () => {
  const usage = await story.json('usage', STACK, '--depth=3');
  const rowOf = (prefix: string) => usage.prefixes.find(({ keyText }: any) => keyText === prefix);

  expect(rowOf('/registry/secrets/payments/').keys).toBe(131);
  expect(rowOf('/registry/configmaps/default/').writesPerSecond).toBeGreaterThan(0.5);
  expect(usage.quotaBytes).toBe((await story.status()).quotaBytes);
  expect((await story.cli('status', STACK)).stdout).toMatch(/^Database .* of .*% of the quota\)$/m);
  await apiServer.stop();
});

story.chapter('in an idle cluster, --overwrite takes plain keys back to a time that no write followed', async () => {
  await etcd.put('/app/changed', 'old');
  await untilLogged(story, await etcd.put('/app/deleted', 'old'));
  const at = new Date().toISOString();
  expect(await story.json('get', STACK, '/app/', '--prefix', '--at', at)).toMatchObject({ count: 2 });
  for (const name of ['changed', 'created']) await etcd.put(`/app/${name}`, 'new');
  await etcd.etcdctl(['del', '/app/deleted']);

  ({ undo } = await story.json('revert', STACK, '--prefix=/app/', '--at', at, '--overwrite', '--yes'));

  expect(await etcd.etcdctl(['get', '/app/', '--prefix'])).toBe('/app/changed\nold\n/app/deleted\nold');
});

story.chapter(
  'the command that it printed undoes it and no later write, and nothing is left in the state bucket',
  async () => {
    await etcd.put('/app/theirs', 'later');

    printedBy(await pasted(undo));

    expect(await etcd.etcdctl(['get', '/app/', '--prefix'])).toBe(
      '/app/changed\nnew\n/app/created\nnew\n/app/theirs\nlater',
    );
    const uploads = (method: string) =>
      new Set(
        story.sandbox.calls
          .filter((call) => call.method === method && call.path.includes('/uploads/'))
          .map(({ path }) => path),
      );
    expect(uploads('DELETE')).toEqual(uploads('PUT'));
  },
);

story.chapter('a revert that is killed half way is finished by the command that it printed', async () => {
  const data = new EtcdData({ target: { url: `https://${etcd.addresses()[0]}:2379`, tls: etcd.pems } });
  const count = async () => (await data.all('/bulk/')).length;
  // The pauses between waves leave time for the kill.
  const chain = (link: number) => ({
    apiVersion: 'v1',
    kind: 'Link',
    metadata: { uid: `u${link}`, ownerReferences: link ? [{ kind: 'Link', name: '', uid: `u${link - 1}` }] : [] },
  });
  let revision = 0;
  for (let link = 0; link < 7; link++) revision = await data.put(`/bulk/links/${link}`, JSON.stringify(chain(link)));
  await data.removeUnder('/bulk/');
  const command = startCdkEtcd(
    story.sandbox.env,
    'revert',
    STACK,
    '--prefix=/bulk/',
    '--etcd-prefix=bulk',
    `--revision=${revision}`,
    '--yes',
  );
  try {
    await until('the first wave', count, 120_000);
    command.stop('SIGINT');
    await until('it to end', command.hasEnded);
    await story.untilHealthy();
    expect(await count()).toBeLessThan(7);

    printedBy(await pasted(/go on with: (.*)/.exec(command.printed.stderr)![1]!));

    expect((await data.all('/bulk/')).map(({ version }) => version)).toEqual(Array(7).fill('1'));
  } finally {
    command.stop('SIGKILL');
    data.close();
  }
});

story.fullRunChapter('the end of a log that has stalled does not pass for the present', async () => {
  const isShipping = ({ method, path }: Call) => method === 'PUT' && path.includes('/log/');
  const resume = story.sandbox.failRequests(isShipping, { status: 403, code: 'AccessDenied' });
  await etcd.put('/app/unshipped', '');
  await story.untilStatus('the lag', ({ waitingFor }) => /s behind/.test(waitingFor.join()));

  const outcomes = await Promise.all(
    ['get', 'history'].map((command) => story.cli(command, STACK, '/app/unshipped')),
  ).finally(resume);

  for (const outcome of outcomes)
    expect(outcome).toMatchObject({ code: 1, stderr: expect.stringMatching(/log is .* behind/) });
});
