import type { EtcdMember, UpkeepView } from '../../lib/model/agent/decide/observation';
import type { DatabaseSize } from '../../lib/model/upkeep/space';
import type { Agent } from './agent';
import type { Activity } from './clock';
import type { Server } from './etcd';
import { Refusal } from './etcd-calls';
import type { Sight } from './observe';

const LONGEST_DEFRAGMENT_SECONDS = 20;

/** Far above any quota of the story's, so that a defragmentation is urgent. */
export function sizeOf({ data }: Server): DatabaseSize {
  return { databaseBytes: data?.isFragmented ? 2 ** 20 : 0, databaseBytesInUse: 0 };
}

/** Every agent compares at every chance, so that several act on the same finding. */
export function upkeepView(agent: Agent, members: readonly EtcdMember[] = []): UpkeepView {
  const { now } = agent.world.clock;
  if (members.length > 2 && members.every(({ healthy }) => healthy)) {
    const diverged = members.filter(({ address }) => agent.serverAt(address)?.data?.isDiverged);
    agent.divergedIds = diverged.map(({ id }) => id);
  }
  agent.fragmentedSince = agent.member.volume.data?.isFragmented ? (agent.fragmentedSince ?? now) : undefined;
  return { fragmentedForSeconds: now - (agent.fragmentedSince ?? now), divergedIds: agent.divergedIds };
}

/** etcd sees it through even if the agent dies. */
export function defragment({ world, member }: Agent, sight: Sight): string {
  const { server } = member;
  if (!server?.data) throw new Refusal('etcd does not answer');
  const { data } = server;
  function* rewrite(server: Server): Activity {
    yield world.random.between(0, LONGEST_DEFRAGMENT_SECONDS);
    if (server.isDefragmenting) server.isDefragmenting = data.isFragmented = false;
    world.clock.stir();
  }
  world.invariants.checkDefragment(member, sight);
  server.isDefragmenting = true;
  world.clock.spawn(rewrite(server));
  return 'under way';
}
