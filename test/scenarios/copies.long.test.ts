import { writeFileSync } from 'node:fs';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { Duration, type Stack } from 'aws-cdk-lib';
import { InitialData, SnapshotEncryption } from '../../lib';
import { REGION, until } from '../sandbox';
import type { ClusterRig } from '../support/cluster-rig';
import { STACK, Story } from '../support/story';
import { createVault, type Vault } from '../support/vault';

const story = new Story();
const COPY = `s3://vault/${REGION}/${STACK}/Etcd/`;
const UNAVAILABLE = { status: 503, code: 'SlowDown' };
const keyFile = () => story.file('key.txt');

let offline: SnapshotEncryption;
let west: ClusterRig;
let vault: Vault;
let bringBack: () => Promise<void>;

const SNAPSHOTS = { changeLog: { maxDelay: Duration.seconds(1) } };
const withCopy = (stack: Stack) => {
  const { bucket, key } = vault.importInto(stack);
  const encryption = [SnapshotEncryption.kms(key), offline];
  return { snapshots: { ...SNAPSHOTS, copies: [{ name: 'vault', bucket, encryption }] } };
};

const untilCopied = (value: string) =>
  until(
    `the copy to have '${value}'`,
    async () =>
      (await story.cli('get', COPY, 'state', '--print-value-only', '--identity', keyFile())).stdout.trim() === value,
    120_000,
    1_000,
  );

story.chapter('a copy in another Region is added with no restart, and gets the backups from before', async () => {
  const identity = await generateX25519Identity();
  writeFileSync(keyFile(), identity);
  offline = SnapshotEncryption.age({ recipients: [await identityToRecipient(identity)] });
  west = await story.inRegion('us-west-2');
  vault = await createVault(west.sandbox);
  await story.deploy({ snapshots: SNAPSHOTS });
  await story.untilStatus('a snapshot', ({ lastSnapshot }) => lastSnapshot);
  await (await story.etcd()).put('state', 'before');
  const pids = () => ['a-0', 'a-1', 'a-2'].map((member) => story.etcdPid(member));
  const before = pids();

  await story.deploy(withCopy);

  await untilCopied('before');
  expect(pids()).toEqual(before);
});

story.chapter('while its Region is down, status says so and the cluster carries on', async () => {
  const mend = await west.sandbox.takeAway();
  try {
    const revision = await (await story.etcd()).put('state', 'meanwhile');
    const { health } = await story.untilStatus(
      'the failure',
      (status) => status.lastLogged?.revision === revision && JSON.stringify(status).includes('copy backups to vault'),
    );
    expect(health).toBe('degraded');
  } finally {
    await mend();
  }

  await untilCopied('meanwhile');
  await story.untilHealthy();
});

story.chapter('it follows a restore', async () => {
  const etcd = await story.etcd();
  const revision = await etcd.put('state', 'right');
  await etcd.put('state', 'wrong');
  await untilCopied('wrong');

  await story.json('restore', STACK, '--revision', String(revision), '--yes');

  await untilCopied('right');
});

story.chapter("with the cluster's Region gone, a new stack in the copy's starts from it", async () => {
  await story.untilHealthy();
  bringBack = await story.sandbox.takeAway();

  await west.deploy((stack) => ({
    nodeGroups: [{ name: 'a', members: 1 }],
    initialData: InitialData.fromSnapshot(COPY, {
      at: 'latest',
      keys: [SnapshotEncryption.kms(vault.importInto(stack).key)],
    }),
  }));

  expect(await (await west.etcd()).get('state')).toBe('right');
  await west.untilHealthy();
  expect(story.machines()).toEqual([]);
});

story.chapter('when its Region is back, so is the first cluster, and copying goes on', async () => {
  await bringBack();

  await story.untilHealthy();
  const etcd = await story.etcd();
  expect(await etcd.get('state')).toBe('right');
  await etcd.put('state', 'back');
  await untilCopied('back');
  expect(await story.json('status', west.stackName, '--region', vault.region)).toMatchObject({ health: 'healthy' });
});

story.chapter(
  "it has the last write of a deleted cluster, and starts another with none of the first's stores",
  async () => {
    await story.untilHealthy();
    await (await story.etcd()).put('state', 'last');
    const firstBucket = new URL(story.sandbox.stack(STACK)!.outputs.EtcdSnapshotLocation!).host;
    await story.destroy();
    const isLost = ({ service, path }: { service: string; path: string }) =>
      service === 'kms' || path.startsWith(`/${firstBucket}`);
    story.sandbox.failRequests(isLost, UNAVAILABLE);

    const deploying = story.deploy({
      nodeGroups: [{ name: 'a', members: 1 }],
      snapshots: { encryption: [offline] },
      initialData: InitialData.fromSnapshot(COPY, { at: 'latest' }),
    });
    const isAsking = async () => (await story.steps()).some((step) => step.includes('cdk-etcd unlock'));
    await until('the deploy to ask', isAsking, 180_000);
    await story.json('unlock', STACK, '--identity', keyFile());
    await deploying;

    expect(await (await story.etcd()).get('state')).toBe('last');
  },
);
