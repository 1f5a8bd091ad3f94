import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { CloudFormationClient, SignalResourceCommand } from '@aws-sdk/client-cloudformation';
import { GetObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { CfnWaitCondition, Duration, Stack } from 'aws-cdk-lib';
import { InitialData, SnapshotEncryption } from '../../lib';
import { until, type Call } from '../sandbox';
import type { EtcdAccess } from '../support/etcd-access';
import { atRestorePrompt, dryRun, untilLogged, type Prompt } from '../support/restoring';
import { BUNDLES, printedBy, run, USER_NODE } from '../support/run';
import { STACK, Story, succeeded } from '../support/story';

const story = new Story();
const MEMBER = 'a-0';
const UNAVAILABLE = { status: 503, code: 'SlowDown' };
const CLUSTER = {
  nodeGroups: [{ name: 'a', members: 1 }],
  snapshots: { encryption: [SnapshotEncryption.none()], changeLog: { maxDelay: Duration.seconds(1) } },
  restoreDrill: { enabled: false },
};

let etcd: EtcdAccess;
let snapshot: string;

const save = async () => (await story.json('snapshot', 'save', STACK)).location as string;
const isMembers = ({ service, principal }: Call) => service === 's3' && principal.includes('MemberRole');

story.chapter('a cluster of one ships its log', async () => {
  await story.deploy(CLUSTER);
  etcd = await story.etcd();
  await etcd.put('state', 'saved');
  snapshot = await save();
  await untilLogged(story, await etcd.put('state', 'logged'));
});

story.chapter('Ctrl-C stops a replay, which leaves nothing behind and holds up no later request', async () => {
  let downloads = 0;
  // The first download is of the header, and the second of what is replayed.
  const stopHolding = story.sandbox.holdRequests(
    (call) => isMembers(call) && call.action === 'GetObject' && /\/uploads\/.*\.log/.test(call.path) && ++downloads > 1,
  );
  const args = [join(BUNDLES, 'cdk-etcd.js'), 'restore', STACK, '--at', 'latest', '--yes'];
  const command = spawn(USER_NODE, args, { env: story.sandbox.env, stdio: 'ignore' });
  const ended = once(command, 'close');

  try {
    await until('the replay to begin', () => downloads > 1);
    command.kill('SIGINT');
    await ended;
    await until('the staged data to go', () => !existsSync(story.onVolume(MEMBER, 'staging')), 20_000);
  } finally {
    stopHolding();
    command.kill();
  }

  // A third would be another try at a request that has been withdrawn.
  expect(downloads).toBe(2);
  expect(await save()).not.toBe(snapshot);
  expect(await story.status()).toMatchObject({ generation: 1 });
});

const NAMES_A_DEPLOY = /deploy|UPDATE_IN_PROGRESS/i;
let deploys = 0;

/** Changes the spec and nothing of the member, and keeps the stack updating for as long as `work` takes. */
async function duringDeploy(work: () => Promise<void>): Promise<void> {
  const id = `Held${++deploys}`;
  const snapshots = { ...CLUSTER.snapshots, every: Duration.hours(1 + deploys) };
  const deploying = story.tryDeploy({ ...CLUSTER, snapshots }, (cluster) => {
    const held = new CfnWaitCondition(Stack.of(cluster), id);
    held.cfnOptions.creationPolicy = { resourceSignal: { timeout: 'PT10M' } };
    held.node.addDependency(cluster);
  });
  const isHeld = () => story.sandbox.stack(STACK)!.resources.some((each) => each.logicalId === id && each.physicalId);
  await until('the deploy to be held', isHeld, 180_000);
  try {
    await work();
  } finally {
    const signal = { StackName: STACK, LogicalResourceId: id, UniqueId: id, Status: 'SUCCESS' } as const;
    await new CloudFormationClient(story.sandbox.clientConfig).send(new SignalResourceCommand(signal));
    succeeded(await deploying);
  }
}

async function afterDeploy(work: () => Promise<void>): Promise<void> {
  await duringDeploy(async () => undefined);
  await work();
}

async function confirmAtPrompt(prompt: Prompt): Promise<void> {
  expect(await prompt.answer('yes')).toEqual({ code: 1, output: expect.stringMatching(NAMES_A_DEPLOY) });
}

/** As a command would that looks for no deploy. */
async function confirmInBucket(prompt: Prompt): Promise<void> {
  const s3 = new S3Client(story.sandbox.clientConfig);
  const Bucket = story.sandbox.stack(STACK)!.resources.find(({ type }) => type === 'Custom::EtcdSpec')!.physicalId;
  const read = async (Key: string) =>
    JSON.parse(await (await s3.send(new GetObjectCommand({ Bucket, Key }))).Body!.transformToString());

  const outcome = await until('the member to act on the confirmation', async () => {
    const request = await read('request.json');
    // Again if need be, since the command at its prompt goes on renewing its own version.
    if (!request.confirmed) {
      const Body = JSON.stringify({ ...request, confirmed: true });
      await s3.send(new PutObjectCommand({ Bucket, Key: 'request.json', Body }));
    }
    const [{ generation, abandoned }, { answer }] = [await read('record.json'), await read(`status/${MEMBER}.json`)];
    if (generation.token === request.id) return 'It went ahead';
    return (answer?.id === request.id && answer.failure) || (abandoned?.id === request.id && abandoned.reason);
  });
  await prompt.answer('no');

  expect(outcome).toMatch(NAMES_A_DEPLOY);
}

for (const [when, deploy] of [
  ['during', duringDeploy],
  ['after', afterDeploy],
] as const) {
  for (const [who, confirm] of [
    ['the command', confirmAtPrompt],
    ['the agent', confirmInBucket],
  ] as const) {
    story.chapter(`${who} refuses a restore that is confirmed ${when} a deploy that began at its prompt`, async () => {
      const { generation } = await story.untilHealthy();

      const stops = await story.stepsDuring(
        () => atRestorePrompt(story, ['--snapshot', snapshot], (prompt) => deploy(() => confirm(prompt))),
        /stopping etcd|restore begins/,
      );

      expect(stops).toEqual([]);
      expect(await story.untilHealthy()).toMatchObject({ generation });
      expect(await etcd.get('state')).toBe('logged');
    });
  }
}

story.chapter('a restore whose first snapshot cannot be uploaded still ends the history that it replaced', async () => {
  await save();
  await untilLogged(story, await etcd.put('state', 'discarded'));
  const isUpload = (call: Call) =>
    isMembers(call) && /^(PUT|POST)$/.test(call.method) && /\.(db\.zst|replaced)/.test(call.path);
  const mend = story.sandbox.failRequests(isUpload, UNAVAILABLE);
  let revision: number, at: string;
  const outcomes: Record<string, number | string> = {};
  try {
    await story.json('restore', STACK, '--snapshot', snapshot, '--yes');
    revision = await etcd.put('state', 'new');
    await story.untilStatus('an upload to fail', ({ waitingFor }) => waitingFor.join().includes('snapshot failed'));
    outcomes.latestMeanwhile = await dryRun(story, '--at', 'latest');
    const location = story.sandbox.stack(STACK)!.outputs.EtcdSnapshotLocation!;
    outcomes.latestByLocation = await dryRun(story, '--snapshot', location, '--at', 'latest');
    // Well after the write, which gets its time only when a member sees it.
    await story.untilStatus('the member to see the write', (status) => status.revision === revision);
    at = new Date().toISOString();
    outcomes.meanwhile = await dryRun(story, '--at', at);
  } finally {
    mend();
  }
  await save();
  outcomes.afterwards = await dryRun(story, '--at', at);

  const isRight = (outcome: number | string) => outcome === revision || /cannot restore/i.test(String(outcome));
  expect(Object.entries(outcomes).filter(([, outcome]) => !isRight(outcome))).toEqual([]);
  expect(await dryRun(story, '--at', 'latest')).toBe(revision);
});

/** How far a moment is kept from a change of access, which has no revision to place it by. */
const CLEARANCE_MS = 2_000;
const LOGINS = ['alice:first', 'alice:second', 'alice:third', 'bob:first', 'carol:first'];
const ROOT = '--user=root:secret';

const moments = { early: '', late: '' };

async function asRoot(...commands: string[]): Promise<void> {
  for (const command of commands) await etcd.etcdctl([ROOT, ...command.split(' ')]);
}

async function changePassword(user: string, password: string): Promise<void> {
  const script = 'echo "$1" | "$0" "$2" user passwd "$3" --interactive=false';
  printedBy(await run('sh', ['-c', script, etcd.program, password, ROOT, user], etcd.env()));
}

async function untilLogIsClear(): Promise<void> {
  const clearAtMs = Date.now() + CLEARANCE_MS;
  const isClear = async () => {
    await asRoot('put tick tock');
    const { lastLogged } = await story.status();
    return lastLogged && Date.parse(lastLogged.time) > clearAtMs;
  };
  await until('the log to reach a later write', isClear, 120_000);
}

async function clearMoment(): Promise<string> {
  await untilLogIsClear();
  const moment = new Date().toISOString();
  await untilLogIsClear();
  return moment;
}

/** With no login, etcd goes by the client's certificate, which names no user. */
async function canRead(...flags: string[]): Promise<boolean> {
  const { code, stderr } = await run(etcd.program, [...flags, 'get', '/secret', '--command-timeout=30s'], etcd.env());
  if (code === 0 || /permission denied|authentication failed/.test(stderr)) return code === 0;
  throw new Error(stderr);
}

/** What the cluster holds, and whom it lets read that. */
async function access(): Promise<object> {
  const list = async (what: string) => (await etcd.etcdctl([ROOT, what, 'list'])).split('\n');
  const readers = (await canRead()) ? ['anybody'] : [];
  for (const login of LOGINS) if (await canRead(`--user=${login}`)) readers.push(login);
  const secret = await etcd.etcdctl([ROOT, 'get', '/secret', '--print-value-only']);
  return { secret, readers, users: await list('user'), roles: await list('role') };
}

const EARLY = { readers: ['alice:first', 'bob:first'], users: ['alice', 'bob', 'root'], roles: ['reading', 'root'] };
const LATE = {
  readers: ['alice:second', 'carol:first'],
  users: ['alice', 'carol', 'root'],
  roles: ['auditing', 'reading', 'root'],
};

/** Returns how often a client that has no login got in while `work` ran. */
async function intrusionsDuring(work: () => Promise<unknown>): Promise<number> {
  let [isWorking, intrusions] = [true, 0];
  const knock = async () => {
    while (isWorking) if (await canRead().catch(() => false)) intrusions++;
  };
  await Promise.all([work().finally(() => (isWorking = false)), knock()]);
  return intrusions;
}

story.chapter('after a snapshot, auth is turned on, a user is deleted and a password is changed', async () => {
  await asRoot('user add root:secret', 'role add root', 'user grant-role root root', 'put /secret none');
  await asRoot('role add reading', 'role grant-permission reading read /secret');
  for (const user of ['alice', 'bob']) await asRoot(`user add ${user}:first`, `user grant-role ${user} reading`);
  snapshot = await save();

  await asRoot('auth enable', 'put /secret early');
  expect(await access()).toEqual({ ...EARLY, secret: 'early' });
  moments.early = await clearMoment();

  await asRoot('user delete bob', 'role add auditing', 'role grant-permission auditing read /secret');
  await asRoot('user add carol:first', 'user grant-role carol auditing', 'put /secret late');
  await changePassword('alice', 'second');
  expect(await access()).toEqual({ ...LATE, secret: 'late' });
  moments.late = await clearMoment();
});

story.chapter('a restore to the latest write lets nobody in who was shut out, even for a moment', async () => {
  const intrusions = await intrusionsDuring(() => story.json('restore', STACK, '--at', 'latest', '--yes'));

  expect(await access()).toEqual({ ...LATE, secret: 'late' });
  expect(intrusions).toBe(0);
});

story.chapter("a restore of the older snapshot says how the backup's access differs", async () => {
  const { stderr } = await story.cli('restore', STACK, '--snapshot', snapshot);

  for (const difference of [/\bauth\b/i, /\balice\b/, /\bbob\b/, /\bcarol\b/]) expect(stderr).toMatch(difference);
});

story.chapter('it keeps the present access, with what changed while the command waited at its prompt', async () => {
  const intrusions = await atRestorePrompt(story, ['--snapshot', snapshot], async (prompt) => {
    await asRoot('user delete carol');
    await changePassword('alice', 'third');
    return intrusionsDuring(async () => expect(await prompt.answer('yes')).toMatchObject({ code: 0 }));
  });

  expect(await access()).toEqual({ ...LATE, secret: 'none', readers: ['alice:third'], users: ['alice', 'root'] });
  expect(intrusions).toBe(0);
});

story.chapter('--restore-access brings back the access of the moment', async () => {
  await story.json('restore', STACK, '--at', moments.early, '--restore-access', '--yes');

  expect(await access()).toEqual({ ...EARLY, secret: 'early' });
});

story.chapter(
  'with every disk gone, a restore to an older moment takes the latest access that was backed up',
  async () => {
    // So that the log alone, and no snapshot, has the changes.
    await untilLogIsClear();
    await asRoot('user delete bob');
    await changePassword('alice', 'third');
    await untilLogIsClear();
    const comeBack = await story.takeOffline(MEMBER);
    for (const name of readdirSync(story.onVolume(MEMBER))) rmSync(story.onVolume(MEMBER, name), { recursive: true });
    comeBack();
    await story.untilStatus('the blank volume', ({ waitingFor }) => waitingFor.join().includes('blank'));
    expect((await story.cli('member', 'replace', STACK, MEMBER, '--yes')).stdout).toContain('has no data');

    await story.json('restore', STACK, '--at', moments.late, '--yes');

    expect(await access()).toEqual({ ...EARLY, secret: 'late', readers: ['alice:third'], users: ['alice', 'root'] });
  },
);

story.chapter('a new stack that starts from a moment has the users, roles and auth switch of that moment', async () => {
  const location = story.sandbox.stack(STACK)!.outputs.EtcdSnapshotLocation!;
  await story.destroy();

  await story.deploy({ ...CLUSTER, initialData: InitialData.fromSnapshot(location, { at: moments.late }) });

  etcd = await story.etcd();
  expect(await access()).toEqual({ ...LATE, secret: 'late' });
});
