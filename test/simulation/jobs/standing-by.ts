import { CLOSING_FENCE } from '../../../lib/agent/jobs/close-cluster';
import { proofToolsOf } from '../../../lib/agent/jobs/fences';
import { offerWith } from '../../../lib/agent/jobs/hand-over';
import { takeOver } from '../../../lib/agent/jobs/standby';
import { announce, settle, watchSuccession } from '../../../lib/agent/jobs/succession';
import type { Node } from '../../../lib/agent/node';
import type { WorkOf } from '../../../lib/agent/supervisor';
import type { StandbyInput } from '../../../lib/model/agent/decide/step';
import type { JobTypes, StandingBy } from '../../../lib/model/agent/jobs';
import { HANDOVER_FOLDER } from '../../../lib/model/layout';
import { baseFor, whyNotToFollow } from '../../../lib/model/standby/base';
import type { BackupPlace } from '../../../lib/model/standby/config';
import { LogPosition } from '../../../lib/model/standby/log-position';
import { isStandby } from '../../../lib/model/standby/role';
import type { Agent } from '../agent';
import { wallMsAt } from '../clock';
import { EtcdCalls, Refusal } from '../etcd-calls';
import type { History, StoredSegment, StoredSnapshot } from '../history';
import { Violation } from '../invariants';
import { fencesOf } from './fences';

type Kinds = 'standBy' | 'takeOver' | 'prove' | 'settle' | 'watchSuccession' | 'announce' | 'standDown';

const CATCH_UP_SECONDS = 30;

function backupsOf({ world }: Agent, { bucket }: BackupPlace) {
  const store = world.region.backupsAt(bucket);
  return { store, snapshots: store.snapshots.filter(({ manifest }) => manifest.generation > 0) };
}

/** What a standby is staged from. */
export function standbyBaseOf(agent: Agent, { standby, expected }: StandbyInput) {
  const { world } = agent;
  const { store, snapshots } = agent.callAws(() => backupsOf(agent, standby));
  const { manifest } = snapshots[0] ?? {};
  const refusal = manifest ? whyNotToFollow(manifest, world.name, expected) : 'there is no snapshot';
  if (refusal) throw new Refusal(refusal);
  const { clusterId, owner = '', tenure = 0 } = manifest!;
  const dueMs = wallMsAt(world.clock.now - standby.delaySeconds);
  const { snapshot, chain } = baseFor({ snapshots, log: store.logOf(clusterId), dueMs })!;
  store.handovers.set(`${HANDOVER_FOLDER}${owner}/standby.json`, '{}');
  const history = (chain.at(-1) as StoredSegment | undefined)?.history ?? (snapshot as StoredSnapshot).history;
  return {
    ...(snapshot as StoredSnapshot),
    history,
    source: snapshot.key,
    sourceClusterId: clusterId,
    primary: { owner, tenure },
  };
}

export function standingByOf(agent: Agent, node: Node): Pick<WorkOf<JobTypes>, Kinds> {
  const { world, member } = agent;
  const { clock } = world;
  const own = () => new EtcdCalls(world.etcd, member.server);
  let run: { progress?: StandingBy; isStopped: boolean; isWriting?: boolean } | undefined;

  /** On an open cluster, a transaction that was sent late could hold and overwrite a client's write. */
  const apply = (from: History, to: History) =>
    agent.write(() =>
      agent.call(() => {
        const calls = own();
        if (calls.log.clusterId === world.store.record!.generation!.clusterId && !isStandby(world.store.record!))
          throw new Violation('no write is lost', `${member.name} applies the log to a cluster that is open`);
        if (calls.log.history !== from) throw new Refusal('something else wrote to the standby');
        calls.replay(to);
      }),
    );

  return {
    async standBy({ situation, standby }, { signal, show, wake, until }) {
      const mine: typeof run = (run = { isStopped: false });
      const origin = situation.record.generation!.origin!;
      const position = new LogPosition(origin);
      show(() => mine.progress);
      try {
        while (!signal.aborted && !mine.isStopped) {
          const { hurry } = await until(() => true);
          const { store, snapshots } = agent.callAws(() => backupsOf(agent, standby));
          const { history } = agent.call(own).log;
          position.note(
            store.logOf(origin.sourceClusterId!, position.listFrom(history.revision)),
            snapshots[0]!.manifest,
          );
          const move = position.next({
            applied: history.revision,
            dueMs: hurry ? Infinity : wallMsAt(clock.now - standby.delaySeconds),
            steadyMs: clock.now * 1000,
            isUrgent: hurry?.kind === 'catchUp',
          });
          if (move.lost) return move.lost;
          const next = (move.segments.at(-1) as StoredSegment | undefined)?.history;
          mine.isWriting = true;
          if (next) await apply(history, next);
          mine.isWriting = false;
          const caughtUpFor = move.lackingSinceMs === undefined ? hurry?.id : undefined;
          if (!mine.progress || mine.progress.caughtUpFor !== caughtUpFor) wake();
          const applied = { revision: (next ?? history).revision };
          mine.progress = {
            applied,
            logged: { ...(move.end ?? applied) },
            levelAtMs: move.lackingSinceMs ?? wallMsAt(clock.now),
            caughtUpFor,
            revoked: [],
          };
          await agent.sleepUnless(signal, hurry ? 0.5 : 5);
        }
        return undefined;
      } finally {
        [mine.isStopped, mine.isWriting] = [true, false];
      }
    },

    takeOver: (terms, tools) =>
      takeOver(node, terms, tools, async ({ awaitOffer, signal }) => {
        const following = run;
        const reach = async (revision: number) => {
          for (const giveUpAt = clock.now + CATCH_UP_SECONDS; ; await agent.sleepUnless(signal, 0.5)) {
            if (!following || following.isStopped || signal.aborted || clock.now > giveUpAt)
              throw new Refusal('The standby did not catch up.');
            if (Number(following.progress?.applied?.revision) >= revision && !following.isWriting) return;
          }
        };
        await reach(terms.request.survey.revision);
        const { revision } = await awaitOffer();
        await reach(revision);
        following!.isStopped = true;
        return revision;
      }),

    prove: (terms, tools) =>
      offerWith(node, terms, proofToolsOf(node, fencesOf(agent), terms.fence, tools), {
        async survey() {
          await agent.sleepUnless(tools.signal, world.random.between(0, 3));
          const { clusterId, history } = agent.call(own).log;
          return { clusterId, revision: history.revision, digest: '' };
        },
        standing: async (revision) => ({ revision, keys: 0, access: '', leases: [] }),
      }),
    settle: (terms, tools) => settle(node, terms, tools),
    watchSuccession: (terms, tools) => watchSuccession(node, terms, tools),
    announce: (terms, tools) => announce(node, terms, tools),
    standDown: () => agent.write(() => agent.call(() => own().raise(CLOSING_FENCE))),
  };
}
