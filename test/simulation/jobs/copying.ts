import { lift, proofToolsOf } from '../../../lib/agent/jobs/fences';
import type { Node } from '../../../lib/agent/node';
import type { WorkOf } from '../../../lib/agent/supervisor';
import type { Following, JobTypes } from '../../../lib/model/agent/jobs';
import { failureOf, messageOf } from '../../../lib/model/errors';
import type { Agent } from '../agent';
import type { Timer } from '../clock';
import { EtcdCalls, Refusal } from '../etcd-calls';
import { asOf, includes } from '../history';
import { fencesOf, throughAnyMember } from './fences';

type Kinds = 'follow' | 'keepLeases' | 'prove' | 'lift' | 'mirrorLeases' | 'watchSource' | 'door';

const CATCH_UP_SECONDS = 30;

export function copyingOf(agent: Agent, node: Node): Pick<WorkOf<JobTypes>, Kinds> {
  const { world, member } = agent;
  const { source, clock } = world;
  const own = () => new EtcdCalls(world.etcd, member.server);
  const anyMember = () => throughAnyMember(agent);
  const fences = fencesOf(agent);
  let run: { live?: Following['live']; isStopped: boolean; pausing?: Timer } | undefined;

  return {
    async follow(_, { signal, show }) {
      const mine: typeof run = (run = { isStopped: false });
      show(() => ({ hasReachedSource: true, live: mine.live }));
      try {
        while (!signal.aborted && !mine.isStopped) {
          const copy = agent.call(own);
          const { history } = copy.log;
          if (!includes(source.history, history) || history.revision + 1 < source.compacted)
            return { cause: 'compacted', reason: 'The revision is compacted.', isPermanent: true };
          if (history !== source.history) copy.replay(source.history);
          if (!mine.live) clock.stir();
          const { revision } = source.history;
          mine.live = { revision, sourceRevision: revision, isCaughtUp: true };
          await agent.sleepUnless(signal, { nap: 10 }, (timer) => (mine.pausing = timer));
        }
        return undefined;
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        return failureOf(error);
      } finally {
        mine.isStopped = true;
      }
    },

    async prove({ situation, request, fence }, tools) {
      const { underFence } = proofToolsOf(node, fences, fence, tools);
      await agent.sleepUnless(tools.signal, world.random.between(0, 3));
      if (request.kind === 'undoCutover') {
        const check = async (revision: number) => {
          if (revision > situation.record.generation!.cutover!.revision)
            throw new Refusal('The cluster has been written to.');
        };
        await check(anyMember().log.history.revision);
        return { revision: await underFence(check) };
      }
      const following = run!;
      const finish = async (revision: number) => {
        const giveUpAt = clock.now + CATCH_UP_SECONDS;
        while (!following.isStopped && following.live?.revision !== revision && clock.now < giveUpAt) {
          agent.cutShort(following.pausing);
          await agent.sleep(0.5);
        }
        if (following.isStopped || following.live?.revision !== revision)
          throw new Refusal('The copy did not reach the revision.');
        following.isStopped = true;
        agent.cutShort(following.pausing);
      };
      return underFence(finish).then(
        (revision) => ({ revision }),
        (error: unknown) => ({ failure: messageOf(error), hasStopped: following.isStopped }),
      );
    },

    lift: (terms) => lift(node, fences, terms),
    keepLeases: (_, { signal }) => agent.sleepUnless(signal, Infinity),
    mirrorLeases: async () => undefined,

    async watchSource({ after }, { signal }) {
      while (source.history.revision <= after && !signal.aborted) await agent.sleepUnless(signal, 120);
      signal.throwIfAborted();
      return asOf(source.history, after + 1).revision;
    },

    async door(_, { signal, show, wake }) {
      show(() => ({ isOpen: true }));
      signal.addEventListener('abort', () => (agent.isDoorOpen = false));
      agent.isDoorOpen = true;
      wake();
      await agent.sleepUnless(signal, Infinity);
    },
  };
}
