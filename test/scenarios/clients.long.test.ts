// An API server, Patroni and two applications share one cluster, each as a client of its own.
import { spawn } from 'node:child_process';
import type { Stack } from 'aws-cdk-lib';
import { Key } from 'aws-cdk-lib/aws-kms';
import { CertificateAuthority, type EtcdClientOptions, type EtcdCluster, type EtcdClusterProps } from '../../lib';
import type { KeyPair } from '../../lib/etcd/certificates';
import { PORTS } from '../../lib/model/layout';
import { until } from '../sandbox';
import { ApiServer } from '../support/api-server';
import { failureReasons } from '../support/deploy';
import type { EtcdAccess } from '../support/etcd-access';
import { InstalledClient } from '../support/installed-client';
import { printedBy, run } from '../support/run';
import { STACK, Story, succeeded } from '../support/story';
import { knock } from '../support/tls-probe';

type Name = 'kubernetes' | 'patroni' | 'payments' | 'orders';

const installed = {} as Record<Name, InstalledClient>;
let apiServer: ApiServer | undefined;
afterAll(() => Promise.all([apiServer?.stop(), ...Object.values(installed).map((client) => client.stop())]));

const story = new Story();
let clients: Partial<Record<Name, EtcdClientOptions>> = { kubernetes: { admin: true } };
let props: Partial<EtcdClusterProps> = {};
let etcd: EtcdAccess;
let snapshotWithOrders: string;
let [objects, revocations] = [0, 0];

const withKey = (stack: Stack) => ({ encryptionKey: new Key(stack, 'Key'), ...props });
const adding = (declared: typeof clients) => (cluster: EtcdCluster) => {
  for (const [name, options] of Object.entries(declared)) cluster.addClient(name, options);
};
const deploy = async () => succeeded(await story.tryDeploy(withKey, adding(clients)));
const restartsDuring = (work: () => Promise<unknown>) => story.stepsDuring(work, /stopping etcd/);
const admitting = async (pems: KeyPair) => {
  const knocks = await Promise.all(etcd.addresses().map((address) => knock(address, PORTS.client, pems)));
  return knocks.filter(({ outcome }) => outcome === 'admitted').length;
};
const outcomeOf = async (name: Name, ...args: string[]) => {
  const { code, stderr } = await installed[name].etcdctl(...args);
  return code === 0 ? 'done' : (/permission denied/.exec(stderr)?.[0] ?? stderr);
};
const users = async () =>
  printedBy(await installed.kubernetes.etcdctl('user', 'list'))
    .trim()
    .split('\n');

async function install(...names: Name[]): Promise<void> {
  const endpoints = etcd.env().ETCDCTL_ENDPOINTS!.split(',');
  for (const name of names) installed[name] = await InstalledClient.start(story.sandbox, STACK, name, endpoints);
}

/** Each revocation restarts every member once. */
async function untilRevocations(count: number): Promise<void> {
  const isDone = async () =>
    (await story.steps()).filter((step) => step.includes('revoked client')).length >= 3 * count;
  await until('the members to restart', isDone, 120_000, 500);
  await until('them to serve', async () => (await admitting(installed.kubernetes.pems)) === 3, 60_000, 500);
  await story.untilHealthy();
}

async function expectAllToWork(): Promise<void> {
  const create = () => apiServer!.create('namespaces', `made-${objects++}`).then(() => true);
  await until('the API server to write', create, 60_000, 500);
  await installed.patroni.patronictl('edit-config', '--force', '--set', `ttl=${30 + objects}`);
  expect(await installed.patroni.patronictl('show-config')).toContain(`ttl: ${30 + objects}`);
  expect(await outcomeOf('payments', 'put', '/payments/1', 'paid')).toBe('done');
}

story.chapter('an admin alone leaves auth off, and its files start an API server', async () => {
  await deploy();
  etcd = await story.etcd();
  await install('kubernetes');

  apiServer = await ApiServer.start(story.sandbox.directory, installed.kubernetes.env);

  await apiServer.create('namespaces', 'first');
  expect(await etcd.etcdctl(['auth', 'status'])).toContain('Status: false');
  await etcd.etcdctl(['user', 'add', 'by-hand', '--no-password']);
  await etcd.etcdctl(['put', '/service/db/config', '{"ttl":30}']);
});

const LIMITED = {
  patroni: { readWrite: ['/service/'], password: true },
  payments: { readWrite: ['/payments/'], read: ['/shared/'] },
  orders: { readWrite: ['/orders/'] },
};

story.fullRunChapter(
  'the rollback of the first limited clients turns auth off again, once their connections are closed',
  async () => {
    await story.deployAndFailAfterGate(withKey, 'forward', adding({ ...clients, ...LIMITED }));

    expect(await etcd.etcdctl(['auth', 'status'])).toContain('Status: true');
    await untilRevocations(++revocations);
    const isOff = async () => (await etcd.etcdctl(['auth', 'status'])).includes('Status: false');
    await until('auth to be off', isOff, 120_000, 1_000);
    expect((await users()).filter((user) => /patroni|payments|orders/.test(user))).toEqual([]);
    // The role loses the secret a moment before the spec does, and a member may be reading it just then.
    const removedSecret = /MemberRole.* is denied secretsmanager:GetSecretValue on .*ClientpatroniSecret/;
    expect((await story.sandbox.audit.takeFindings()).filter((denial) => !removedSecret.test(denial))).toEqual([]);
  },
);

story.chapter('limited clients turn auth on under writes, and nothing restarts', async () => {
  const writer = await story.startWriting();
  clients = { ...clients, ...LIMITED };

  expect(await restartsDuring(deploy)).toEqual([]);

  expect(await etcd.etcdctl(['auth', 'status'])).toContain('Status: true');
  expect(await writer.lostKeys()).toEqual([]);
  // etcd refuses the write that is on its way at the moment of the switch.
  expect(writer.refusals.filter((reason) => !reason.includes('Deadline')).length).toBeLessThanOrEqual(1);
  await install('patroni', 'payments', 'orders');
  await expectAllToWork();
});

story.chapter('each has its own prefixes, and no others', async () => {
  expect(await outcomeOf('payments', 'get', '/shared/', '--prefix')).toBe('done');
  for (const forbidden of [
    'put /shared/1 x',
    'get /orders/1',
    'get /payments --prefix',
    'get /registry/',
    'user list',
  ]) {
    expect([forbidden, await outcomeOf('payments', ...forbidden.split(' '))]).toEqual([forbidden, 'permission denied']);
  }
  snapshotWithOrders = (await story.json('snapshot', 'save', STACK)).location;
});

story.chapter('env acts as a client, by certificate or by password', async () => {
  const asClient = async (name: string, key: string) => {
    const exports = printedBy(
      await story.cli('env', STACK, '--client', name, '--directory', story.file(`env-${name}`)),
    );
    const script = `${exports}\nETCDCTL_ENDPOINTS=$CDK_ETCD_ENDPOINTS exec "$0" put ${key} x`;
    return (await run('sh', ['-c', script, etcd.program])).code;
  };

  expect([await asClient('orders', '/orders/1'), await asClient('orders', '/service/x')]).toEqual([0, 1]);
  expect([await asClient('patroni', '/orders/1'), await asClient('patroni', '/service/x')]).toEqual([1, 0]);
  expect((await story.cli('env', STACK, '--client', 'nobody')).stderr).toContain(
    'kubernetes, orders, patroni, payments',
  );
});

story.chapter('other prefixes are in force when the deploy ends, and nothing restarts', async () => {
  clients.payments = { readWrite: ['/payments/'], read: ['/orders/'] };

  expect(await restartsDuring(deploy)).toEqual([]);

  expect(await outcomeOf('payments', 'get', '/orders/1')).toBe('done');
  expect(await outcomeOf('payments', 'get', '/shared/1')).toBe('permission denied');
});

story.chapter(
  'a removed client is shut out, with the watch that it had open, and so are replaced credentials',
  async () => {
    const watch = spawn(etcd.program, ['watch', '/orders/', '--prefix'], { env: installed.orders.env });
    let heard = '';
    watch.stdout.on('data', (text) => (heard += text));
    try {
      await until('the watch', async () => (await etcd.put('/orders/early', 'x')) && heard.includes('early'));
      const [removed, leaked] = [installed.orders.pems, installed.payments.pems];
      delete clients.orders;
      clients.payments = { ...clients.payments, credentialsRevision: 2 };
      clients.patroni = { ...clients.patroni, credentialsRevision: 2 };

      await deploy();

      const endedAt = Date.now();
      await untilRevocations(++revocations);
      process.stderr.write(`Every member had restarted ${Date.now() - endedAt} ms after the deploy\n`);
      await etcd.put('/orders/late', 'x');
      expect([await admitting(removed), await admitting(leaked)]).toEqual([0, 0]);
      expect((await story.cli('doctor', ...doctorFlags(installed.orders.env))).stdout).toMatch(/^refused: /m);
      await Promise.all([installed.payments.untilFresh(), installed.patroni.untilFresh()]);
      await expectAllToWork();
      expect(heard).not.toContain('late');
    } finally {
      watch.kill('SIGKILL');
    }
  },
);

function doctorFlags(env: Record<string, string>): string[] {
  return Object.entries(env).map(([name, value]) => `--${name.replace('ETCDCTL_', '').toLowerCase()}=${value}`);
}

story.fullRunChapter('credentials that were revoked cannot be brought back', async () => {
  const payments = { ...clients.payments, credentialsRevision: undefined };

  const { code } = await story.tryDeploy(withKey, adding({ ...clients, payments }));

  expect([code, story.stackStatus()]).toEqual([1, 'UPDATE_ROLLBACK_COMPLETE']);
  expect(failureReasons(story.sandbox, STACK).join()).toContain('credentialsRevision 1, which was revoked');
  await expectAllToWork();
});

story.fullRunChapter('a rollback puts back a client that was removed, and credentials that were replaced', async () => {
  const patroni = { ...clients.patroni, credentialsRevision: 3 };

  await story.deployAndFailAfterGate(withKey, 'forward', adding({ kubernetes: clients.kubernetes, patroni }));

  await untilRevocations(++revocations);
  await installed.patroni.untilFresh();
  await expectAllToWork();
});

story.fullRunChapter('all come through a rotation of the CA', async () => {
  const [old, next] = [CertificateAuthority.generated(), CertificateAuthority.generated('next')];
  const stages = [{ alsoTrust: [next] }, { authority: next, alsoTrust: [old] }, { authority: next }];
  let restarts = 0;
  for (const certificates of stages) {
    props = { certificates };
    await deploy();
    for (const name of ['kubernetes', 'patroni', 'payments'] as const) await installed[name].untilFresh();
    // The bundle gains the new CA at the first stage, and loses the old at the last.
    const due = certificates === stages[2] ? 2 : 1;
    await until('the command for a new CA', () => installed.kubernetes.caChanges === due);
    for (; restarts < due; restarts++) {
      await apiServer!.stop();
      apiServer = await ApiServer.start(story.sandbox.directory, installed.kubernetes.env);
    }
    await expectAllToWork();
  }
  etcd = await story.etcd();
});

story.chapter("a restore of the backup's access opens with today's clients, and those made by hand", async () => {
  const before = await users();

  await story.json('restore', STACK, '--snapshot', snapshotWithOrders, '--restore-access', '--yes');

  await story.untilHealthy();
  expect(await users()).toEqual(before);
  expect(before.filter((user) => !user.startsWith('cdk-etcd.'))).toEqual(['by-hand', 'client', 'root']);
  await expectAllToWork();
});

story.fullRunChapter('the shared client is turned off', async () => {
  props = { ...props, sharedClient: false };

  await deploy();

  await untilRevocations(++revocations);
  expect(await admitting(etcd.pems)).toBe(0);
  expect((await story.cli('env', STACK)).stderr).toContain('The shared client is off');
  await expectAllToWork();
});

story.chapter('the cluster is deleted with its clients', async () => {
  await apiServer!.stop();

  await story.destroy();

  expect(story.stackStatus()).toBe('DELETE_COMPLETE');
});
