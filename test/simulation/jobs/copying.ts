import { lift, proofToolsOf, type Fences } from '../../../lib/agent/jobs/fences';
import type { Node } from '../../../lib/agent/node';
import type { WorkOf } from '../../../lib/agent/supervisor';
import type { Fence } from '../../../lib/etcd/fence';
import type { Following, JobTypes } from '../../../lib/model/agent/jobs';
import { failureOf, messageOf } from '../../../lib/model/errors';
import type { RecordedFence } from '../../../lib/model/state/record';
import type { Agent } from '../agent';
import type { Timer } from '../clock';
import { isHealthy } from '../etcd';
import { EtcdCalls, Refusal } from '../etcd-calls';
import { asOf, includes } from '../history';

type Kinds = 'follow' | 'keepLeases' | 'prove' | 'lift' | 'mirrorLeases' | 'watchSource' | 'door';

const CATCH_UP_SECONDS = 30;

export function copyingOf(agent: Agent, node: Node): Pick<WorkOf<JobTypes>, Kinds> {
  const { world, member } = agent;
  const { source, clock } = world;
  const own = () => new EtcdCalls(world.etcd, member.server);
  const anyMember = () =>
    new EtcdCalls(
      world.etcd,
      world.etcd.servers.find((server) => server.member.side === member.side && isHealthy(server)),
    );
  const fences: Fences = (_, recorded, work) => work(fenceOf(agent, recorded, anyMember) as Fence);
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

function fenceOf(agent: Agent, { id, on }: RecordedFence, copy: () => EtcdCalls): Pick<Fence, keyof Fence> {
  const { source, clock } = agent.world;
  const call = <T>(effect: () => T) => agent.write(() => agent.call(effect));
  const names = () => (on === 'source' ? [...source.fences] : copy().log.alarms.flatMap(({ fence }) => fence ?? []));
  const revision = () => (on === 'source' ? source : copy().log).history.revision;
  return {
    raise: () => call(() => (on === 'source' ? source.fences.add(id) : copy().raise(id), revision())),
    lift: () => call(() => (on === 'source' ? source.fences.delete(id) : copy().lift(id), clock.stir())),
    hasRival: () => call(() => names().some((name) => name !== id)),
    holdsAt: (at) => call(() => names().length > 0 && revision() === at),
  };
}
