import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { SecurityGroup, UserData, Vpc } from 'aws-cdk-lib/aws-ec2';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { CertificateAuthority, EtcdCluster, EtcdVersion } from '../../lib';
import { RESOURCE_TYPES } from '../../lib/model/layout';
import { ENV, newCluster } from '../support/synth';
import { TemplateAccount } from '../support/template-account';

const nodeGroups = [{ name: 'a', members: 1 }];
const roleIn = (stack: Stack, id = 'Role') => new Role(stack, id, { assumedBy: new AccountRootPrincipal() });
const resourcesOf = (stack: Stack): Record<string, any> => Template.fromStack(stack).toJSON().Resources;
const requestsOf = (stack: Stack): any[] =>
  Object.values(Template.fromStack(stack).findResources(RESOURCE_TYPES.spec)).map((spec) => spec.Properties.request);

test('a client changes no machine, and starts no wait', () => {
  const before = resourcesOf(newCluster({ nodeGroups }).stack);
  const { stack, cluster } = newCluster({ nodeGroups });

  cluster.addClient('payments', { readWrite: ['/payments/'] });

  const after = resourcesOf(stack);
  const changed = Object.keys(before).filter(
    (id) => JSON.stringify(before[id].Properties) !== JSON.stringify(after[id]?.Properties),
  );
  expect(changed.map((id) => before[id].Type).sort()).toEqual([
    'AWS::IAM::Policy',
    'AWS::IAM::Policy',
    RESOURCE_TYPES.spec,
  ]);
});

test("a grant gives that client's secret and no other, and members read only passwords", async () => {
  const { stack, cluster } = newCluster({ nodeGroups });
  const clients = { a: { admin: true }, b: { read: ['/b'], password: true } };
  const granted = Object.entries(clients).map(([name, options]) => cluster.addClient(name, options));
  granted[0]!.grants.connect(roleIn(stack, 'OfA'));
  const account = new TemplateAccount(stack);
  const readers = (secret: string) =>
    account.whoMay({
      service: 'secretsmanager',
      action: 'GetSecretValue',
      input: { SecretId: account.physicalId(secret) },
    });

  const [handler, renewal] = ['EtcdHandlerRole', 'EtcdCertificatesRenewalRole'];
  expect(await readers('EtcdClientaSecret')).toEqual([renewal, handler, 'OfA']);
  expect(await readers('EtcdClientbSecret')).toEqual([renewal, handler, 'EtcdMemberRole']);
  expect(await readers('EtcdCertificatesClient')).toEqual([renewal, handler]);
});

test.each([
  ['Payments', { admin: true }, "a client's name is 'Payments'"],
  ['taken', { admin: true }, 'Another client has it'],
  ['a', {}, 'Give either admin: true, or prefixes'],
  ['a', { admin: true, read: ['/a'] }, 'Give either admin: true, or prefixes'],
  ['a', { read: ['/a/*'] }, "read of 'a' is '/a/*'"],
  ['a', { readWrite: [''] }, "readWrite of 'a' is ''"],
  ['a', { read: ['/a/\r'] }, 'space at an end'],
  ['a', { read: '/a/' as never }, 'Give a list'],
  ['a', { admin: true, credentialsRevision: 0 }, 'Give a whole number from 1'],
])('the client %s with %j is refused', (name, options, message) => {
  const { cluster } = newCluster({ nodeGroups });
  cluster.addClient('taken', { admin: true });
  expect(() => cluster.addClient(name, options)).toThrow(message);
});

test.each([
  [{ version: EtcdVersion.V3_4_24 }, 'need etcd 3.5 or later'],
  [{ extraFlags: { 'client-crl-file': '/etc/mine.crl' } }, 'Take that out of extraFlags'],
])('clients are refused beside what would undo them (%#)', (props, message) => {
  const { stack, cluster } = newCluster({ nodeGroups, ...props });
  cluster.addClient('a', { admin: true });
  expect(() => Template.fromStack(stack)).toThrow(message);
});

test('installOn fills a directory once, before the commands that follow', () => {
  const { stack, cluster } = newCluster({ nodeGroups });
  const [a, b] = ['a', 'b'].map((name) => cluster.addClient(name, { admin: true }));
  const machine = { userData: UserData.forLinux(), role: roleIn(stack) };

  a!.installOn(machine, { directory: '/etc/a/' });
  b!.installOn(machine, { directory: '/etc/b' });
  machine.userData.addCommands('start');

  expect(machine.userData.render().match(/download the agent|--once|^start$/gm)).toEqual([
    'download the agent',
    '--once',
    '--once',
    'start',
  ]);
  expect(() => b!.installOn(machine, { directory: '/etc/a' })).toThrow('A client is there already');
  expect(() => b!.installOn(machine, { directory: 'pki' })).toThrow('Give a full path');
  expect(() => b!.installOn(machine, { directory: '/c', onCaChange: [] })).toThrow('Give a program');
});

test("a cluster that shares a CA follows the other's rotation and its clients, and takes none of its own", () => {
  const { stack, cluster } = newCluster({
    nodeGroups,
    certificates: { alsoTrust: [CertificateAuthority.generated('b')] },
  });
  const props = { vpc: stack.node.findChild('Vpc') as Vpc, version: EtcdVersion.V3_6_14, nodeGroups };
  const events = new EtcdCluster(stack, 'Events', { ...props, certificates: cluster.sharedCertificates });
  cluster.addClient('kubernetes', { admin: true });

  expect(() => events.addClient('other', { admin: true })).toThrow('Add the client to that one');
  const [main, shared] = requestsOf(stack);
  expect(shared.clients).toEqual({ named: [], guests: main.clients.named, shared: 'on' });
  expect(shared.settings.trust.trusted).toHaveLength(2);
});

describe('a port that is opened from the cluster to a group of another stack', () => {
  function open(use: (cluster: EtcdCluster, other: Stack) => void) {
    const app = new App();
    const [network, home, other] = ['Network', 'Home', 'Other'].map((id) => new Stack(app, id, { env: ENV }));
    const vpc = new Vpc(network!, 'Vpc');
    const cluster = new EtcdCluster(home!, 'Etcd', { vpc, version: EtcdVersion.V3_6_14, nodeGroups });
    const group = new SecurityGroup(other!, 'Group', { vpc, allowAllOutbound: false });
    cluster.connections.allowDefaultPortFrom(group);
    cluster.allowMetricsFrom(group);
    use(cluster, other!);
    const rules = (stack: Stack) =>
      Object.values(resourcesOf(stack)).flatMap(({ Type, Properties }) =>
        [2379, 2381].includes(Properties?.FromPort) ? `${Type.split('Group')[1]} ${Properties.FromPort}` : [],
      );
    return { home: rules(home!).sort(), other: rules(other!).sort() };
  }
  const RULES = ['Egress 2379', 'Egress 2381', 'Ingress 2379', 'Ingress 2381'];

  test.each<(cluster: EtcdCluster, other: Stack) => void>([
    (cluster, other) => cluster.grants.connect(roleIn(other)),
    (cluster, other) => cluster.addClient('a', { admin: true }).grants.connect(roleIn(other)),
    (cluster, other) => other.addDependency(cluster.stack),
  ])("has its rules there if that stack needs the cluster's (%#)", (use) => {
    expect(open(use)).toEqual({ home: [], other: RULES });
  });

  test("has them in the cluster's otherwise, where earlier releases put them", () => {
    expect(open(() => undefined)).toEqual({ home: RULES, other: [] });
  });
});
