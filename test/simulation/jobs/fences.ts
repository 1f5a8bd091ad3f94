import type { Fences } from '../../../lib/agent/jobs/fences';
import type { Fence } from '../../../lib/etcd/fence';
import type { RecordedFence } from '../../../lib/model/state/record';
import type { Agent } from '../agent';
import { isHealthy } from '../etcd';
import { EtcdCalls } from '../etcd-calls';

export function throughAnyMember({ world, member }: Agent): EtcdCalls {
  return new EtcdCalls(
    world.etcd,
    world.etcd.servers.find((server) => server.member.side === member.side && isHealthy(server)),
  );
}

export function fencesOf(agent: Agent): Fences {
  const own = () => new EtcdCalls(agent.world.etcd, agent.member.server);
  return (_, recorded, work) =>
    work(fenceOf(agent, recorded, recorded.on === 'primary' ? own : () => throughAnyMember(agent)) as Fence);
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
