import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { GetObjectCommand, ListObjectVersionsCommand, S3Client } from '@aws-sdk/client-s3';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { SnapshotEncryption } from '../../lib';
import { Connection } from '../../lib/etcd/grpc/connection';
import { METHODS } from '../../lib/etcd/grpc/protocol';
import { until } from '../sandbox';
import type { EtcdAccess } from '../support/etcd-access';
import { run } from '../support/run';
import { MEMBERS, STACK, Story } from '../support/story';

const SLOW_DOWN = { status: 503, code: 'SlowDown' };

const story = new Story();

let etcd: EtcdAccess;
let identity: string;
let snapshot: string;
const revision = async () => JSON.parse(await etcd.etcdctl(['get', 'x', '-w', 'json'])).header.revision as number;
const addressOf = (member: string) => etcd.addresses()[MEMBERS.indexOf(member)]!;
const restore = (source: string, ...more: string[]) => ['restore', STACK, '--snapshot', source, ...more];
const withKey = () => ['--identity', story.file('key.txt')];

async function logsOfAllMachines(): Promise<string> {
  return (await Promise.all(story.sandbox.instances().map(({ machine }) => machine.log()))).join('\n');
}

story.chapter('a cluster whose members hold only a public key takes a snapshot on request', async () => {
  identity = await generateX25519Identity();
  writeFileSync(story.file('key.txt'), `${identity}\n`);
  const encryption = [SnapshotEncryption.age({ recipients: [await identityToRecipient(identity)] })];
  await story.deploy({ snapshots: { encryption } });
  etcd = await story.etcd();
  await etcd.put('state', 'good');

  ({ location: snapshot } = await story.json('snapshot', 'save', STACK));

  await etcd.put('state', 'ruined');
  expect((await story.json('snapshot', 'list', STACK)).snapshots[0].location).toBe(snapshot);
});

story.chapter('a bad file, a missing key and a missing --yes are each refused, and etcd never stops', async () => {
  await story.json('snapshot', 'fetch', snapshot, '--out', story.file('plain.db'), ...withKey());
  writeFileSync(story.file('short.db'), readFileSync(story.file('plain.db')).subarray(0, 10_000));
  const stops = async () => (await logsOfAllMachines()).split('stopping etcd').length;
  await story.untilHealthy();
  const before = await stops();

  const refusals = [
    await story.cli(...restore(story.file('short.db'), '--yes')),
    await story.cli(...restore(STACK, '--yes')),
    await story.cli(...restore(snapshot, ...withKey())),
    await story.cli('recover', STACK, '--yes'),
  ];

  expect(refusals.map(({ code }) => code)).toEqual([1, 1, 1, 1]);
  expect(refusals.map(({ stderr }) => stderr)).toEqual([
    expect.stringMatching(/short\.db.*cut short/),
    expect.stringContaining(await identityToRecipient(identity)),
    expect.stringMatching(/Every write after revision 2 will be lost.*last seen at revision 3.*add --yes/s),
    expect.stringContaining('has a quorum'),
  ]);
  expect(await etcd.get('state')).toBe('ruined');
  expect(await stops()).toBe(before);
  await until('the staged data to go', () => MEMBERS.every((m) => !readdirSync(story.onVolume(m)).includes('staging')));
});

story.chapter('a restore goes through though each agent is killed at each step, and a watcher is told', async () => {
  await story.untilHealthy();
  const seen = await revision();
  let result: any;

  const kills = await story.killingAgentsAtEachStep(async () => {
    result = await story.json(...restore(snapshot, '--yes', ...withKey()));
  });

  for (const step of ['staging', 'stopped for the restore', 'generation 2 begins', 'staged data in place']) {
    expect(kills).toContainEqual(expect.stringContaining(step));
  }
  // All start together, so none waits to be sent the data.
  expect(kills).not.toContainEqual(expect.stringContaining('learner'));
  expect(result).toMatchObject({ generation: 2, source: snapshot, restoredRevision: 2, complete: true });
  // Each has still to restart, and answers nobody meanwhile.
  await story.untilHealthy();
  for (const member of MEMBERS) {
    expect(await etcd.readAt(addressOf(member), 'state')).toBe('good');
    expect(readdirSync(story.onVolume(member, 'set-aside'))).toHaveLength(1);
  }
  expect(await revision()).toBeGreaterThan(seen);
  const watch = await run(etcd.program, ['watch', 'state', `--rev=${seen + 1}`], etcd.env());
  expect(watch.stderr).toContain('required revision has been compacted');
});

story.chapter("the operator's private key has reached neither a machine nor a bucket", async () => {
  const s3 = new S3Client(story.sandbox.clientConfig);
  const Bucket = story.sandbox.stack(STACK)!.resources.find(({ type }) => type === 'Custom::EtcdSpec')!.physicalId;
  const { Versions = [] } = await s3.send(new ListObjectVersionsCommand({ Bucket, Prefix: 'request' }));
  const requests = await Promise.all(
    Versions.map(async ({ Key, VersionId }) =>
      (await s3.send(new GetObjectCommand({ Bucket, Key, VersionId }))).Body!.transformToString(),
    ),
  );
  const handedOver = requests
    .flatMap((text) => JSON.parse(text).fileKey ?? [])
    .map((key) => Buffer.from(key, 'base64'));

  expect(handedOver.length).toBeGreaterThan(0);
  // An age header with a stanza for each member, a nonce, and 16 bytes with their tag.
  expect(new Set(handedOver.map(({ length }) => length))).toEqual(new Set([70 + 98 * MEMBERS.length + 16 + 16 + 16]));
  expect(requests.join() + (await logsOfAllMachines())).not.toContain(identity);
  expect((await run('grep', ['-rlF', identity, story.onVolume('a-0', '..')])).stdout).toBe('');
  expect(story.sandbox.calls.filter(({ service }) => service === 'kms')).toEqual([]);
});

story.longChapter("a restore of etcdctl's file, alarm and all, goes on without a member that is offline", async () => {
  await etcd.put('state', 'full');
  const first = [addressOf('a-0')];
  const connection = new Connection({ url: `https://${first[0]}:2379`, tls: etcd.pems });
  // The agents clear it whenever they notice that there is room.
  await until('an alarm to outlast a snapshot', async () => {
    // As etcd raises it when the quota is full.
    await connection.call(METHODS.alarm, { action: 1, memberId: '7', alarm: 1 }, 10_000);
    await etcd.etcdctl(['snapshot', 'save', story.file('full.db')], first);
    return (await etcd.etcdctl(['alarm', 'list'], first)).includes('NOSPACE');
  }).finally(() => connection.close());
  await etcd.etcdctl(['del', 'state']);
  const seen = await revision();
  // The command begins before any report says that the machine has died.
  const hearReports = story.sandbox.failRequests(
    ({ method, path }) => method === 'PUT' && path.includes('/status/'),
    SLOW_DOWN,
  );
  const comeBack = await story.takeOffline('a-2');
  const earlier = story.sandbox.calls.length;

  const restoring = story.cli(...restore(story.file('full.db'), '--yes', '--json'));
  await until('the request', () =>
    story.sandbox.calls.slice(earlier).some(({ method, path }) => method === 'PUT' && path.endsWith('/request.json')),
  ).finally(hearReports);
  const { code, stdout } = await restoring;

  expect([code, JSON.parse(stdout)]).toMatchObject([1, { complete: false, missing: [{ name: 'a-2' }] }]);
  expect(JSON.parse(stdout).revision).toBeGreaterThan(seen);
  expect(await etcd.get('state', first)).toBe('full');
  await etcd.put('state', 'writable', first);

  // It returns with S3 out of reach, so its volume still tells it to serve the old generation.
  const isMember = (principal: string) => principal.includes('MemberRole');
  const mendS3 = story.sandbox.failRequests(
    ({ service, principal }) => service === 's3' && isMember(principal),
    SLOW_DOWN,
  );
  comeBack();
  const log = () => story.machineOf('a-2').machine.log();
  await until('it to notice', async () => (await log()).includes('serves another cluster'));
  expect(await log()).not.toContain('starting etcd');
  mendS3();
  await story.untilHealthy();
  expect(await etcd.readAt(addressOf('a-2'), 'state')).toBe('writable');
});

story.longChapter('with its quorum lost for good, the cluster is recovered from the most advanced disk', async () => {
  const behind = await story.takeOffline('a-0');
  await until('a write', () => etcd.put('state', 'latest', [addressOf('a-1')]));
  await until('it to be applied', async () => (await etcd.readAt(addressOf('a-1'), 'state')) === 'latest');
  await etcd.put('one', 'more', [addressOf('a-1')]);
  const [ahead, wiped] = [await story.takeOffline('a-1'), await story.takeOffline('a-2')];
  rmSync(story.onVolume('a-2', 'data'), { recursive: true });
  await story.untilStatus('the outage', ({ members }) => members.every(({ state }) => state === 'preparing'));

  const refused = await story.cli('recover', STACK, '--yes');
  expect(refused.stderr).toContain('add --assume-down a-0,a-1,a-2');
  // One disk is damaged, one is whole and one is empty.
  writeFileSync(story.onVolume('a-0', 'data', 'member', 'wal', 'ffffffffffffffff-0000000000000000.wal'), 'damaged');
  for (const resume of [behind, ahead, wiped]) resume();
  await story.untilStatus('the machines', ({ members }) => members.every(({ state }) => state === 'recovering'));

  const doubtful = await story.cli('recover', STACK, '--yes');
  expect(doubtful.stderr).toMatch(/Nothing was replaced: a-0: .*--without/);

  expect((await story.cli('recover', STACK, '--without', 'a0', '--yes')).stderr).toContain('a0 is not a member');
  const result = await story.json('recover', STACK, '--without', 'a-0', '--yes');

  expect(result).toMatchObject({ generation: 4, source: 'the disk of a-1', complete: true });
  for (const member of MEMBERS) expect(await etcd.readAt(addressOf(member), 'state')).toBe('latest');
});
