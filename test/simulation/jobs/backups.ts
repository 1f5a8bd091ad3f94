import type { WorkOf } from '../../../lib/agent/supervisor';
import type { Situation } from '../../../lib/model/agent/decide/situation';
import type { JobTypes, SnapshotTime } from '../../../lib/model/agent/jobs';
import { holesIn, ofKind, type Hole } from '../../../lib/model/history/segments';
import { isToShip, mayBeShipped, needsBridge, portionOf, resumePoint } from '../../../lib/model/history/shipping';
import type { Agent } from '../agent';
import { wallMsAt } from '../clock';
import { isHealthy } from '../etcd';
import { Refusal } from '../etcd-calls';
import { reach } from '../etcd-client';
import { asOf } from '../history';

type Kinds = 'findSnapshot' | 'snapshot' | 'look' | 'ship' | 'bridge' | 'audit' | 'findDrill' | 'drill';

const WATCH_SECONDS = 60;

const clusterIdOf = ({ record }: Situation) => record.generation!.clusterId!;

export async function saveSnapshot(
  agent: Agent,
  { record }: Situation,
  signal: AbortSignal,
): Promise<SnapshotTime & { location: string }> {
  const { world } = agent;
  const server = reach(agent);
  const { log } = server.data;
  const { number: generation, clusterId } = record.generation!;
  if (log.clusterId !== clusterId) throw new Refusal('etcd here belongs to another cluster');
  const origin = {
    generation,
    clusterId,
    at: world.clock.now,
    version: server.config.version,
    withoutQuorum: !isHealthy(server),
    tenure: record.tenure,
    successor: record.steppedDown?.successor.owner,
  };
  await agent.sleepUnless(signal, world.random.between(0, 3));
  signal.throwIfAborted();
  const contents = { history: log.history, access: log.access, hasAlarm: log.alarms.length > 0 };
  const { key, manifest } = agent.callAws(() => world.store.saveSnapshot(contents, origin));
  return { generation, revision: manifest.revision, atMs: wallMsAt(origin.at), location: key };
}

export function backupsOf(agent: Agent): Pick<WorkOf<JobTypes>, Kinds> {
  const { world, lookout } = agent;
  const { store, clock } = world;
  const read = async <T>(look: () => T) => (await agent.sleep(world.faults.latency()), agent.callAws(look));
  const snapshotRevision = (clusterId: string) => {
    const { manifest } = store.snapshots[0]!;
    return manifest.clusterId === clusterId ? manifest.revision : undefined;
  };
  return {
    async findSnapshot() {
      const { generation, revision, createdAt } = (await read(() => store.snapshots[0]!)).manifest;
      return { generation, revision, createdAtMs: Date.parse(createdAt), storedAtMs: Date.parse(createdAt) };
    },
    snapshot: ({ situation }, { signal }) => saveSnapshot(agent, situation, signal),

    async look({ situation }, { signal, show }) {
      lookout.turnTo(clusterIdOf(situation)).lookingSince = clock.now;
      show(() => {
        lookout.look();
        const { shipped = 0 } = lookout;
        return { shipped, writeSinceMs: lookout.clock.firstAfter(shipped) };
      });
      await agent.sleepUnless(signal, Infinity);
      lookout.lookingSince = undefined;
    },

    async ship({ situation, maxDelayMs, overdueFromMs }, { signal, show, wake }) {
      const clusterId = clusterIdOf(situation);
      const { clock: stamps } = lookout.turnTo(clusterId);
      const progress: { resumedAt?: number; gaps: Hole[] } = { gaps: [] };
      show(() => ({ ...progress, gaps: [...progress.gaps] }));
      const setShipped = (revision: number) => {
        if (lookout.clock === stamps) lookout.shipped = revision;
        stamps.forgetUpTo(revision);
        return revision;
      };
      const [segments, snapshot] = await read(() => [store.logOf(clusterId), snapshotRevision(clusterId)] as const);
      const known = lookout.shipped ?? snapshot;
      if (known === undefined) return;
      progress.gaps.push(...ofKind(segments, 'gap').filter(({ last }) => last >= known));
      let shipped = (progress.resumedAt = setShipped(resumePoint(lookout.shipped, known, segments)));
      if (!isToShip(stamps.firstAfter(shipped), overdueFromMs)) return;

      const ownLog = () => {
        const { log } = reach(agent).data;
        if (log.clusterId !== clusterId) throw new Refusal('etcd here belongs to another cluster');
        return log;
      };
      for (let goesOn = true; goesOn && !signal.aborted;) {
        const { history, compacted } = ownLog();
        if (history.revision <= shipped) {
          await agent.sleepUnless(signal, WATCH_SECONDS, (timer) => (lookout.watching = timer));
          continue;
        }
        const skippedTo = shipped + 1 < compacted ? history.revision : 0;
        const stamped = (revision: number) => ({
          revision,
          ...world.judgement.stamp(stamps, revision, wallMsAt(clock.now)),
        });
        const count = skippedTo ? 0 : history.revision - shipped;
        const revisions = Array.from({ length: count }, (_, index) => stamped(shipped + 1 + index));
        await agent.sleepUnless(signal, world.random.between(0.1, maxDelayMs / 1000));
        const batch = { shipped, skippedTo, revisions, standsIn: overdueFromMs !== undefined };
        const theirs = mayBeShipped(batch) ? agent.callAws(() => store.logOf(clusterId, shipped + 1)) : [];
        const { gap, ...portion } = portionOf(batch, theirs);
        if (gap) {
          agent.callAws(() => store.addSegment('gap', clusterId, [stamped(gap.first), stamped(gap.last)]));
          progress.gaps.push(gap);
          wake();
        }
        const last = portion.revisions.at(-1)?.revision;
        if (last) agent.callAws(() => store.addSegment('changes', clusterId, portion.revisions, asOf(history, last)));
        [shipped, goesOn] = [setShipped(portion.shipped), !portion.givesWay];
      }
    },

    async bridge({ situation, gaps }, { signal }) {
      const clusterId = clusterIdOf(situation);
      return needsBridge(gaps, await read(() => store.logOf(clusterId)), snapshotRevision(clusterId))
        ? saveSnapshot(agent, situation, signal)
        : undefined;
    },

    async audit({ situation }) {
      const clusterId = clusterIdOf(situation);
      const revision = await read(() => snapshotRevision(clusterId));
      return revision === undefined
        ? undefined
        : { holes: holesIn(store.logOf(clusterId), revision), snapshotRevision: revision };
    },

    findDrill: () => read(() => store.drill),
    async drill(_, { signal }) {
      await agent.sleepUnless(signal, world.random.between(0, 10));
      agent.callAws(() => (store.drill = { atMs: wallMsAt(clock.now), hasFailed: false }));
    },
  };
}
