import { Database } from '../../etcd/database';
import { Fence } from '../../etcd/fence';
import { currentRevision } from '../../etcd/kv';
import { countKeys, digestOfKeys } from '../../history/standby/digest';
import { currentAuth, currentLeases } from '../../history/standby/roster';
import { digestOfAuth } from '../../model/standby/access-mirror';
import type { Offer, Survey, Switchover } from '../../model/standby/handover';
import type { Node } from '../node';
import { CLOSING_FENCE } from './close-cluster';
import type { HandOverTools } from './fences';
import { handoversAt, using, type Result, type Terms, type Tools } from './tools';

const PATIENCE_MS = 10_000;

/** A primary's part in a switchover. It ends with an offer, and every member then waits for the ruling. */
export function handOver(node: Node, terms: Terms<'prove'>, tools: HandOverTools): Result<'prove'> {
  const { etcd, self, volume } = node;
  const { signal } = tools;
  return using(etcd.cluster([self.address], { name: 'the primary', patienceMs: PATIENCE_MS }), signal, (cluster) => {
    const own = { cluster, database: Database.inDataDirectory(volume.dataDirectory) };
    return offerWith(node, terms, tools, {
      async survey() {
        const revision = await currentRevision(cluster);
        return { clusterId: await cluster.id(), revision, digest: await digestOfKeys(cluster, revision, signal) };
      },
      async standing(revision) {
        const [keys, auth, leases] = await Promise.all([
          countKeys(cluster, revision),
          currentAuth(own, signal),
          currentLeases(own, signal),
        ]);
        return { revision, keys, access: digestOfAuth(auth), leases: [...leases] };
      },
    });
  });
}

export interface PrimaryReadings {
  survey(): Promise<Survey>;
  /** Under the fence. */
  standing(revision: number): Promise<Offer>;
}

/** The fence is lifted at once only if no offer can have been made. After one, only the ruling may do that. */
export async function offerWith(
  node: Node,
  { fence: { id, switchover } }: Terms<'prove'>,
  { signal, say, underFence, showSurvey }: HandOverTools,
  readings: PrimaryReadings,
): Result<'prove'> {
  const { place, primary } = switchover as Switchover;
  say('reading every key');
  showSurvey(await readings.survey());
  let offer: Offer | undefined;
  const revision = await underFence(async (at) => void (offer = await readings.standing(at)));
  signal.throwIfAborted();
  await handoversAt(node, place, primary).offer(id, offer as Offer);
  return { revision };
}

/** For a cluster that another has taken over from. */
export function standDown(node: Node, { signal }: Tools<'standDown'>): Result<'standDown'> {
  const connection = node.etcd.cluster([node.self.address], { name: 'the cluster', patienceMs: PATIENCE_MS });
  return using(connection, signal, async (cluster) => void (await new Fence(cluster, CLOSING_FENCE).raise()));
}
