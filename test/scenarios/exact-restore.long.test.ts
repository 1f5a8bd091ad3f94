import { basename } from 'node:path';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  paginateListObjectsV2,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { Duration } from 'aws-cdk-lib';
import type { ClusterStatus } from '../../lib/cli/cluster/status-shape';
import { until } from '../sandbox';
import type { EtcdAccess } from '../support/etcd-access';
import { dryRun, untilLogged } from '../support/restoring';
import { STACK, Story } from '../support/story';
import { TimedWriter } from '../support/timed-writer';

const story = new Story();
const snapshots = { changeLog: { maxDelay: Duration.seconds(1) } };

let etcd: EtcdAccess;

async function shipper(): Promise<string> {
  const members = await etcd.members();
  return members.reduce((a, b) => (BigInt(`0x${a.id}`) < BigInt(`0x${b.id}`) ? a : b)).name;
}

const loggedUntilMs = ({ lastLogged }: ClusterStatus) => (lastLogged ? Date.parse(lastLogged.time) : 0);

story.chapter('a cluster of three ships its log', async () => {
  await story.deploy({ snapshots, restoreDrill: { enabled: false } });
  etcd = await story.etcd();
  await story.untilStatus('a snapshot', ({ lastSnapshot }) => lastSnapshot);
  await untilLogged(story, await etcd.put('state', 'first'));
});

story.chapter("a time at which the shipper's agent was frozen gives the revision of that time", async () => {
  const frozen = await shipper();
  const pid = story.agentPid(frozen);
  // Two segments' worth, so that the first that the thawed agent fills ends before the time.
  const [valueBytes, backlog] = [2 ** 17, 128];

  const { writes, atMs } = await TimedWriter.during(etcd, { valueBytes }, async (writer) => {
    await untilLogged(story, (await until('a write', () => writer.revision)) + 20);
    process.kill(pid, 'SIGSTOP');
    let atMs: number;
    try {
      await untilLogged(story, writer.revision + backlog);
      // By now the stand-in has caught up, and sees each write as it comes.
      await untilLogged(story, writer.revision + 20);
      atMs = Date.now();
      await untilLogged(story, writer.revision + 20);
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    const thawedAt = writer.revision;
    await story.untilStatus('the thawed agent to report', ({ members }) =>
      members.some(({ name, revision }) => name === frozen && Number(revision) > thawedAt),
    );
    await untilLogged(story, writer.revision + 20);
    return { writes: writer.writes, atMs };
  });

  const restored = await dryRun(story, '--at', new Date(atMs).toISOString());

  expect(restored).toEqual(expect.any(Number));
  expect(restored).toBeGreaterThanOrEqual(writes.findLast((each) => each.acknowledgedAtMs <= atMs - 1_000)!.revision);
  expect(restored).toBeLessThanOrEqual(writes.findLast((each) => each.sentAtMs <= atMs)!.revision);
});

story.chapter(
  "with a compaction at the head each second, killing the shipper's agent costs a snapshot a member at most",
  async () => {
    const count = async () => (await story.json('snapshot', 'list', STACK)).snapshots.length as number;

    await TimedWriter.during(etcd, { valueBytes: 10, compactEveryMs: 1_000 }, async (writer) => {
      await untilLogged(story, (await until('a write', () => writer.revision)) + 40);
      const [member, before] = [await shipper(), await count()];

      story.killAgent(member);

      // Long enough for the agent to return, and for each other member to have had its turn at standing in.
      const settledAtMs = Date.now() + 20_000;
      const seen = new Set<string | undefined>();
      await story.untilStatus(
        'the log to go on, or snapshots to pile up',
        (status) => seen.add(status.lastSnapshot?.location).size > 4 || loggedUntilMs(status) > settledAtMs,
      );
      // Members that meet the gap at once each begin a snapshot before any has ended.
      await expect(count()).resolves.toBeLessThanOrEqual(before + 3);
      await untilLogged(story, writer.revision + 1);
    });
  },
);

const s3 = () => new S3Client(story.sandbox.clientConfig);
const withEtcd = () => ['--etcd-dir', story.build.directory];

/** A revision in the middle of the log, and what holds it: more than one segment if a member stood in. */
let middle: { revision: number; segments: { Bucket: string; Key: string; Body: Uint8Array }[] };

async function segmentsWith(revision: number): Promise<typeof middle.segments> {
  const Bucket = new URL(story.sandbox.stack(STACK)!.outputs.EtcdSnapshotLocation!).hostname;
  const found = [];
  for await (const { Contents = [] } of paginateListObjectsV2({ client: s3() }, { Bucket })) {
    for (const { Key = '' } of Contents) {
      const [, last, first] = /\/(\d{19})-(\d{19})-[^/]*\.log\./.exec(Key) ?? [];
      if (!(Number(first) <= revision && revision <= Number(last))) continue;
      const { Body } = await s3().send(new GetObjectCommand({ Bucket, Key }));
      found.push({ Bucket, Key, Body: await Body!.transformToByteArray() });
    }
  }
  return found;
}

const namingTheRevision = () => new RegExp(`\\b${middle.revision}\\b`);
const namingTheSegment = () => new RegExp(middle.segments.map(({ Key }) => basename(Key)).join('|'));

async function expectVerifyToFail(naming: RegExp): Promise<void> {
  for (const flags of [[], withEtcd()]) {
    const { code, stdout, stderr } = await story.cli('snapshot', 'verify', STACK, ...flags);
    expect({ code, printed: stdout + stderr }).toEqual({ code: 1, printed: expect.stringMatching(naming) });
  }
}

story.chapter('verify replays a sound log to its end', async () => {
  await story.json('snapshot', 'save', STACK);
  const revisions = [];
  for (const state of ['before', 'middle', 'after']) {
    revisions.push(await etcd.put('state', state));
    await untilLogged(story, revisions.at(-1)!);
  }
  middle = { revision: revisions[1]!, segments: await segmentsWith(revisions[1]!) };
  expect(middle.segments).not.toEqual([]);

  const verified = await story.json('snapshot', 'verify', STACK, ...withEtcd());

  expect(verified).toMatchObject({ restored: true, log: { revision: revisions[2] } });
});

story.chapter('verify names the revision of a segment that has been deleted', async () => {
  for (const { Bucket, Key } of middle.segments) await s3().send(new DeleteObjectCommand({ Bucket, Key }));

  await expectVerifyToFail(namingTheRevision());
});

story.chapter('status shows the hole, with no drill', async () => {
  const { lastDrill } = await story.untilStatus('the hole to show', ({ waitingFor }) =>
    waitingFor.some((line) => line.includes('change log') && namingTheRevision().test(line)),
  );

  expect(lastDrill).toBeNull();
});

story.chapter('a drill fails on the hole', async () => {
  await story.deploy({ snapshots, restoreDrill: { every: Duration.minutes(1) } });

  const { lastDrill } = await story.untilStatus('a drill', (status) => status.lastDrill);

  expect(lastDrill).toMatchObject({ failure: expect.stringMatching(namingTheRevision()) });
});

story.chapter('verify names a segment that has one wrong byte', async () => {
  for (const { Bucket, Key, Body } of middle.segments) {
    const damaged = Body.map((byte, index) => (index === Body.length - 20 ? ~byte : byte));
    await s3().send(new PutObjectCommand({ Bucket, Key, Body: damaged }));
  }

  await expectVerifyToFail(namingTheSegment());
});

story.chapter('the next drill fails on that segment, and status says so', async () => {
  const { waitingFor } = await story.untilStatus('a drill to name the segment', ({ lastDrill }) =>
    namingTheSegment().test(lastDrill?.failure ?? ''),
  );

  expect(waitingFor).toContainEqual(expect.stringContaining('drill failed'));
});
