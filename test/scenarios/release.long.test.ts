import { readFileSync } from 'node:fs';
import { Duration } from 'aws-cdk-lib';
import type { KeyValue } from '../../lib/etcd/grpc/data-protocol';
import { grantLease } from '../../lib/etcd/leases';
import { EtcdData } from '../support/etcd-data';
import { RELEASES } from '../support/releases';
import { MEMBERS, STACK, Story } from '../support/story';

const PROPS = { snapshots: { changeLog: { maxDelay: Duration.seconds(1) } } };
const FORWARD = ['old old old', 'new old old', 'new new old', 'new new new'];

/** The keys at a revision, and a time at which that was the last. */
interface Moment {
  readonly revision: number;
  readonly at: string;
  readonly keys: KeyValue[];
}

describe.each(RELEASES)('a cluster that %s deployed', (release) => {
  const story = new Story({ release });
  let oldSnapshot: string;
  let oldMoment: Moment;

  /** Whose code each member's agent is running, by its process. */
  const agents = () =>
    MEMBERS.map((member) => {
      const words = readFileSync(`/proc/${story.agentPid(member)}/cmdline`, 'utf8').split('\0');
      if (words.length < 2) throw new Error(`The agent of ${member} has ended`);
      return words.includes(story.release!.member) ? 'old' : 'new';
    }).join(' ');

  const identity = async () => ({
    members: await (await story.etcd()).members(),
    exports: story.sandbox.exports(),
    volumes: story.sandbox.volumes(),
  });

  /** Waits for a deploy, and returns each mix of agents that ran at the same time, in order. */
  async function mixesDuring(deploy: Promise<void>): Promise<string[]> {
    const mixes: string[] = [];
    const look = () => {
      try {
        const mix = agents();
        if (mix !== mixes.at(-1)) mixes.push(mix);
      } catch {
        // A member is between two machines.
      }
    };
    const looking = setInterval(look, 50);
    await deploy.finally(() => clearInterval(looking));
    return mixes;
  }

  async function withData<T>(use: (data: EtcdData) => Promise<T>): Promise<T> {
    const etcd = await story.etcd();
    const targets = etcd.addresses().map((address) => ({ target: { url: `https://${address}:2379`, tls: etcd.pems } }));
    const data = new EtcdData(...targets);
    return use(data).finally(() => data.close());
  }

  /** Ends with a later write in the log, so that the moment lies within it. */
  function markMoment(name: string): Promise<Moment> {
    const logged = (revision: number) =>
      story.untilStatus('the log', ({ lastLogged }) => lastLogged?.revision === revision);
    return withData(async (data) => {
      const revision = await data.put('state', name);
      await logged(revision);
      const moment = { revision, at: new Date().toISOString(), keys: await data.all() };
      await logged(await data.put('state', `after ${name}`));
      return moment;
    });
  }

  async function expectRestore(moment: Moment, ...args: string[]): Promise<void> {
    const result = await story.json('restore', STACK, ...args, '--yes');

    expect(result).toMatchObject({ restoredRevision: moment.revision, complete: true });
    expect(result.source).toContain(oldSnapshot);
    await story.untilHealthy();
    expect(await withData((data) => data.all())).toEqual(moment.keys);
  }

  story.chapter("takes a snapshot and ships a log, which today's CLI reads", async () => {
    await story.deployRelease(PROPS);
    await story.untilStatus('the first snapshot', ({ lastSnapshot }) => lastSnapshot);
    await withData((data) => data.fill('in-snapshot/', 200));

    ({ location: oldSnapshot } = await story.json('snapshot', 'save', STACK));
    await withData(async (data) => {
      await data.fill('in-log/', 200);
      await data.removeUnder('in-snapshot/001');
      await grantLease(data, '77', 3600);
      await data.put('leased', 'for an hour', '77');
    });
    oldMoment = await markMoment('old');

    expect(agents()).toBe('old old old');
    expect(await story.untilHealthy()).toMatchObject({ lastSnapshot: { location: oldSnapshot } });
  });

  story.chapter("goes back to its own agents when a deploy of today's code fails, and loses no write", async () => {
    const [before, writer] = [await identity(), await story.startWriting()];

    const mixes = await mixesDuring(story.deployAndFailAfterGate(PROPS, 'forward'));

    expect(mixes).toEqual([...FORWARD, 'old new new', 'old old new', 'old old old']);
    expect(await writer.lostKeys()).toEqual([]);
    expect(await identity()).toEqual(before);
    // The old agents go on from the state and the log that today's have left.
    await markMoment('rolled back');
    await story.untilHealthy();
  });

  story.chapter("takes today's code one member at a time, and loses no write", async () => {
    const [before, writer] = [await identity(), await story.startWriting()];

    const mixes = await mixesDuring(story.deploy(PROPS));

    expect(mixes).toEqual(FORWARD);
    expect(await writer.lostKeys()).toEqual([]);
    // A release may add exports.
    expect(await identity()).toEqual({ ...before, exports: expect.objectContaining(before.exports) });
    await story.untilHealthy();
  });

  story.chapter(
    'is restored from its old snapshot, through a log that old and new agents shipped in turn',
    async () => {
      const moment = await markMoment('new');

      await expectRestore(moment, '--snapshot', oldSnapshot, '--revision', String(moment.revision));
    },
  );

  story.chapter('is restored to a time that only its old agents saw', () =>
    expectRestore(oldMoment, '--at', oldMoment.at),
  );
});
