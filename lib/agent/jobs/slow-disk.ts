import type { EtcdMember } from '../../model/agent/decide/observation';
import { ifItAnswers } from '../../model/known';
import { fasterHeir, flushesSlowly, WINDOWS, type FlushSample } from '../../model/upkeep/slow-disk';
import type { Node } from '../node';
import { withOwnEtcd, type Result, type Terms, type Tools } from './tools';

/** If this leader's disk has been slow since the last look, it times the others' too, and may hand over. */
export async function timeDisks(
  node: Node,
  { situation: { members = [], listed }, earlier }: Terms<'timeDisks'>,
  { signal }: Tools<'timeDisks'>,
): Result<'timeDisks'> {
  const { etcd, self, clock, log } = node;
  const flushes = await etcd.ownFlushes(self.address);
  if (!listed || !flushesSlowly(earlier, flushes)) return flushes;

  const voters = members.filter(({ isLearner }) => !isLearner);
  const samples = [await sampleOf(node, voters)];
  while (samples.length <= WINDOWS.count) {
    await clock.sleep(WINDOWS.ms, signal);
    signal.throwIfAborted();
    samples.push(await sampleOf(node, voters));
  }
  const voterIds = voters.map(({ id }) => id);
  const heir = fasterHeir(listed.id, voterIds, samples);
  if (heir) {
    const name = voters.find(({ id }) => id === heir.id)?.name;
    const times = `a flush takes ${heir.leaderFlushMs.toFixed(0)} ms here and ${heir.flushMs.toFixed(0)} ms there`;
    log.write('warn', `making ${name} the leader, since ${times}`);
    await withOwnEtcd(node, signal, (client) => client.moveLeader(heir.id));
  }
  return samples.at(-1)?.get(listed.id);
}

async function sampleOf({ etcd }: Node, voters: readonly EtcdMember[]): Promise<FlushSample> {
  const answers = await Promise.all(
    voters.map(async ({ id, address, healthy }) => {
      const flushes = healthy ? await ifItAnswers(etcd.flushes(address)) : undefined;
      return flushes ? [[id, flushes] as const] : [];
    }),
  );
  return new Map(answers.flat());
}
