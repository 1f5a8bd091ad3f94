// The shape of examples/kubernetes.ts, with one member in each cluster.
import { Stack } from 'aws-cdk-lib';
import type { Vpc } from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, type EtcdClientOptions } from '../../lib';
import { PORTS } from '../../lib/model/layout';
import { until } from '../sandbox';
import { ApiServer } from '../support/api-server';
import { EtcdAccess } from '../support/etcd-access';
import { InstalledClient } from '../support/installed-client';
import { STACK, Story, succeeded } from '../support/story';
import { knock } from '../support/tls-probe';

const stopping: { stop(): Promise<void> }[] = [];
afterAll(() => Promise.all(stopping.map((each) => each.stop())));

const story = new Story();
const nodeGroups = [{ name: 'a', members: 1 }];
let main: EtcdAccess, events: EtcdAccess;

async function deploy(clients: Record<string, EtcdClientOptions>): Promise<void> {
  const result = await story.tryDeploy({ nodeGroups }, (cluster) => {
    const stack = Stack.of(cluster);
    const vpc = stack.node.findChild('Vpc') as Vpc;
    new EtcdCluster(stack, 'Events', {
      vpc,
      version: story.version,
      nodeGroups,
      certificates: cluster.sharedCertificates,
    });
    for (const [name, options] of Object.entries(clients)) cluster.addClient(name, options);
  });
  succeeded(result);
}

async function install(name: string, etcd: EtcdAccess): Promise<InstalledClient> {
  const client = await InstalledClient.start(story.sandbox, STACK, name, [etcd.env().ETCDCTL_ENDPOINTS!]);
  stopping.push(client);
  return client;
}

story.chapter('one API server keeps its objects in one cluster and its events in the other', async () => {
  await deploy({ kubernetes: { admin: true }, app: { readWrite: ['/app/'] } });
  [main, events] = [
    await EtcdAccess.open(story.sandbox, 'Main-Etcd'),
    await EtcdAccess.open(story.sandbox, 'Main-Events'),
  ];
  const override = `--etcd-servers-overrides=/events#${events.env().ETCDCTL_ENDPOINTS}`;
  const apiServer = await ApiServer.start(story.sandbox.directory, (await install('kubernetes', main)).env, [override]);
  stopping.push(apiServer);

  await apiServer.create('namespaces', 'shop');
  await apiServer.create('namespaces/shop/events', 'opened', { involvedObject: { namespace: 'shop' } });

  const keysIn = async (etcd: EtcdAccess) =>
    (await etcd.etcdctl(['get', '/registry/', '--prefix', '--keys-only']))
      .split('\n')
      .filter((key) => key.includes('shop'));
  expect([await keysIn(main), await keysIn(events)]).toEqual([
    ['/registry/namespaces/shop'],
    ['/registry/events/shop/opened'],
  ]);
});

story.chapter('a limited client has no rights in the second, and its revocation reaches that too', async () => {
  const app = await install('app', events);
  expect((await app.etcdctl('put', '/app/1', 'x')).stderr).toContain('permission denied');

  await deploy({ kubernetes: { admin: true } });

  const outcomes = (etcd: EtcdAccess) =>
    Promise.all(
      [app.pems, etcd.pems].map(async (pems) => (await knock(etcd.addresses()[0]!, PORTS.client, pems)).outcome),
    );
  for (const etcd of [main, events]) {
    await until('it alone to be shut out', async () =>
      /^(silent|refused),admitted$/.test((await outcomes(etcd)).join()),
    );
  }
});
