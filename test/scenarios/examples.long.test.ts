// The apps in examples/ that have a cluster, each with its real client. It needs root, for DNS names and to run PostgreSQL as another user.
import { execFileSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { chmodSync, cpSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Stack } from 'aws-cdk-lib';
import { SubnetType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { PrivateHostedZone } from 'aws-cdk-lib/aws-route53';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { ACCOUNT, REGION, until } from '../sandbox';
import { ProcessGroup } from '../sandbox/support/process-group';
import { ensurePatroni, ensurePostgres } from '../sandbox/tools/patroni';
import { ApiServer } from '../support/api-server';
import { ClusterRig, succeeded } from '../support/cluster-rig';
import { deploy } from '../support/deploy';
import { EtcdAccess } from '../support/etcd-access';
import { deployExample } from '../support/example';
import { InstalledClient } from '../support/installed-client';
import { resolving } from '../support/names';

jest.setTimeout(480_000);

let rig: ClusterRig;
let cleanUp: (() => unknown)[];
/** The sandbox has no official release. */
let version: string;

beforeEach(async () => {
  [rig, cleanUp] = [new ClusterRig(), []];
  await rig.start();
  const { version: number, sha256 } = await rig.mirror.publish(rig.build);
  version = `EtcdVersion.of('${number}', ${JSON.stringify({ sha256, mirror: rig.mirror.url })})`;
});
afterEach(async () => {
  for (const step of cleanUp.reverse()) await step();
  await rig.stop();
});

const userDataOf = (group: string) => rig.machines().find(({ tags }) => tags.Name?.endsWith(group))!.userData;
const namesOf = (...hosts: string[]) => Object.fromEntries(hosts.map((host) => [host, rig.sandbox.resolve(host)]));
const hostOf = (prefix: string) => new URL(rig.sandbox.exports()[`${prefix}-Endpoint`]!).hostname;

async function install(stack: string, name: string, prefix: string): Promise<InstalledClient> {
  const endpoints = rig.sandbox.resolve(hostOf(prefix)).map((address) => `https://${address}:2379`);
  const client = await InstalledClient.start(rig.sandbox, stack, name, endpoints);
  cleanUp.push(() => client.stop());
  return client;
}

test("kubernetes.ts: the flags in the control plane's user data start an API server on both clusters", async () => {
  await deployExample(rig.sandbox, 'kubernetes.ts', { 'EtcdVersion.V3_6_14': version });
  const { directory } = await install('Kubernetes', 'kubernetes', 'Kubernetes-Main');
  const flags = /ETCD_FLAGS="(.*)"/
    .exec(userDataOf('ControlPlane'))![1]!
    .replaceAll('/etc/kubernetes/pki/cdk-etcd', directory);

  const names = namesOf(hostOf('Kubernetes-Main'), hostOf('Kubernetes-Events'));
  const apiServer = await ApiServer.start(rig.sandbox.directory, {}, flags.split(' '), names);
  cleanUp.push(() => apiServer.stop());
  await apiServer.create('namespaces', 'shop');
  await apiServer.create('namespaces/shop/events', 'opened', { involvedObject: { namespace: 'shop' } });

  const keysIn = async (prefix: string) => {
    const keys = await (
      await EtcdAccess.open(rig.sandbox, prefix)
    ).etcdctl(['get', '/registry/', '--prefix', '--keys-only']);
    return keys.split('\n').filter((key) => key.includes('shop'));
  };
  expect(await keysIn('Kubernetes-Main')).toEqual(['/registry/namespaces/shop']);
  expect(await keysIn('Kubernetes-Events')).toEqual(['/registry/events/shop/opened']);
});

test('patroni.ts: its start script runs two Patronis, and the second takes over from the first', async () => {
  const [patroni, postgres] = [await ensurePatroni(), await ensurePostgres()];
  await deployExample(rig.sandbox, 'patroni.ts', { 'EtcdVersion.V3_6_14': version });
  const client = await install('Patroni', 'patroni', 'Patroni-Etcd');
  const script = /<<'END'\n(.*?)\nEND/s.exec(userDataOf('Databases').split('/etc/patroni/start')[1]!)![1]!;
  const names = namesOf(hostOf('Patroni-Etcd'));

  const startNode = (name: string) => {
    // The run's own temporary directory is closed to other users.
    const home = mkdtempSync('/tmp/patroni-');
    const address = `127.${randomInt(1, 255)}.${randomInt(0, 256)}.${randomInt(1, 255)}`;
    const listening = (port: number) => ({ listen: `${address}:${port}`, connect_address: `${address}:${port}` });
    const login = (username: string) => ({ username, password: 'only-for-this-test' });
    const config = {
      ...{ scope: 'db', name, restapi: listening(8008) },
      bootstrap: {
        dcs: { ttl: 20, loop_wait: 2, retry_timeout: 5 },
        pg_hba: ['host all,replication all 127.0.0.0/8 md5', 'host replication all 127.0.0.0/8 md5'],
      },
      postgresql: {
        ...listening(5432),
        ...{ data_dir: join(home, 'data'), bin_dir: postgres, pgpass: join(home, 'pgpass') },
        authentication: { superuser: login('postgres'), replication: login('replicator') },
        parameters: { unix_socket_directories: home },
      },
    };
    cpSync(client.directory, join(home, 'etcd'), { recursive: true, dereference: true });
    writeFileSync(join(home, 'patroni.yml'), JSON.stringify(config));
    writeFileSync(join(home, 'start'), script.replaceAll('/etc/patroni', home));
    chmodSync(join(home, 'start'), 0o755);
    execFileSync('chown', ['-R', 'nobody', home]);
    const asNobody = ['setpriv', '--reuid=nobody', '--regid=nogroup', '--clear-groups'];
    const [program, ...args] = [...resolving(home, names), ...asNobody, join(home, 'start')];
    const log = openSync(rig.file(`${name}.log`), 'w');
    const env = { PATH: `${patroni}:${process.env.PATH}`, LANG: 'C.UTF-8', HOME: home };
    const group = new ProcessGroup(program!, args, { cwd: home, env, stdio: ['ignore', log, log] });
    // PostgreSQL is in a session of its own, and goes only if Patroni is given time to stop it.
    cleanUp.push(() => group.terminate(30_000).then(() => rmSync(home, { recursive: true })));
    return group;
  };
  const untilRole = (name: string, role: string) =>
    until(
      `${name} to be the ${role}`,
      async () => {
        const members = JSON.parse(await client.patronictl('list', '--format', 'json'));
        if (members.some((each: any) => each.Member === name && each.Role === role && each.State === 'running'))
          return true;
        throw new Error(readFileSync(rig.file(`${name}.log`), 'utf8').slice(-2000));
      },
      90_000,
      1_000,
    );

  const first = startNode('one');
  await untilRole('one', 'Leader');
  startNode('two');
  await untilRole('two', 'Replica');
  await first.terminate(30_000);

  expect(await untilRole('two', 'Leader')).toBe(true);
});

test('existing-app.ts: with the ids of a network, a zone and a bucket, it forms a cluster that another stack imports', async () => {
  const given = await deploy(rig.sandbox, (app) => {
    const stack = new Stack(app, 'Given', { env: { account: ACCOUNT, region: REGION } });
    const vpc = new Vpc(stack, 'Vpc', {
      subnetConfiguration: [{ name: 'Own', subnetType: SubnetType.PRIVATE_ISOLATED }],
    });
    new PrivateHostedZone(stack, 'Zone', { vpc, zoneName: 'corp.example' });
    new Bucket(stack, 'Backups', { bucketName: 'example-corp-backups' });
  });
  succeeded(given);
  const idsOf = (type: string) =>
    rig.sandbox
      .stack('Given')!
      .resources.filter((each) => each.type === type)
      .sort((a, b) => a.logicalId.localeCompare(b.logicalId))
      .map(({ physicalId }) => physicalId!);
  const numbered = (prefix: string, type: string) =>
    Object.fromEntries(idsOf(type).map((id, index) => [`${prefix}-0123456789abcdef${index}`, id]));

  await deployExample(rig.sandbox, 'existing-app.ts', {
    "EtcdVersion.of('3.6.14')": version,
    Z0123456789ABCDEFGHIJ: idsOf('AWS::Route53::HostedZone')[0]!,
    ...numbered('vpc', 'AWS::EC2::VPC'),
    ...numbered('subnet', 'AWS::EC2::Subnet'),
    ...numbered('rtb', 'AWS::EC2::RouteTable'),
  });

  const etcd = await EtcdAccess.open(rig.sandbox, 'Prod-Etcd');
  await etcd.put('greeting', 'hello');
  expect([etcd.dnsName, await etcd.get('greeting')]).toEqual(['etcd.corp.example', 'hello']);
  expect((await rig.json('snapshot', 'save', 'Prod-Data')).location).toMatch(/^s3:\/\/example-corp-backups\//);
  expect(rig.sandbox.stack('Prod-Clients')?.status).toBe('CREATE_COMPLETE');
});
