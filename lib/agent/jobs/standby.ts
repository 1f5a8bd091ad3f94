import { Database } from '../../etcd/database';
import { LogFollower } from '../../history/standby/follower';
import { proveLevel, type TakeOverTools } from '../../history/standby/take-over';
import type { Proving } from '../../model/agent/jobs';
import type { Offer, Switchover } from '../../model/standby/handover';
import { compactsByItself } from '../../model/state/spec';
import type { Handovers } from '../../snapshots/handovers';
import type { Node } from '../node';
import { catalogueAt, handoversAt, using, type Result, type Terms, type Tools } from './tools';

const PATIENCE_MS = 5_000;
const OFFER_EVERY_MS = 50;

/** Following the primary's backups and taking over from it, which share the follower. */
export class StandingByWork {
  private follower?: LogFollower;

  constructor(private readonly node: Node) {}

  /** One unbroken stretch. It ends with trouble, with a switchover's proof, or when it is stopped. */
  standBy(
    { situation: { record }, standby }: Terms<'standBy'>,
    { signal, show, wake, until }: Tools<'standBy'>,
  ): Result<'standBy'> {
    const { node } = this;
    const { etcd, self, keyring, volume } = node;
    const { origin, clusterId } = record.generation ?? {};
    this.follower = undefined;
    show(() => this.follower?.progress);
    return using(
      etcd.cluster([self.address], { name: 'the standby', patienceMs: PATIENCE_MS }),
      signal,
      async (cluster) => {
        if (!origin?.primary || (await cluster.id()) !== clusterId) throw new Error('etcd here is not the standby');
        await handoversAt(node, standby, origin.primary.owner).register(self.stateBucket);
        this.follower = await LogFollower.start({
          cluster,
          database: Database.inDataDirectory(volume.dataDirectory),
          catalogue: catalogueAt(node, standby),
          identities: keyring.identities(standby.keys),
          origin,
          owner: self.stateBucket,
          delayMs: standby.delaySeconds * 1000,
          compacts: !compactsByItself(record.settings),
          quotaBytes: record.settings.quotaBytes,
          hurry: async () => (await until(() => true)).hurry,
          onNews: wake,
          signal,
        });
        return this.follower.run();
      },
    );
  }

  takeOver(terms: Terms<'takeOver'>, tools: Tools<'takeOver'>): Result<'takeOver'> {
    return takeOver(this.node, terms, tools, async (proofTools) => {
      const { clock } = this.node;
      // The request may be what has made this member the follower.
      for (
        const giveUpAtMs = performance.now() + 3 * PATIENCE_MS;
        !this.follower?.progress;
        await clock.sleep(100, tools.signal)
      ) {
        if (tools.signal.aborted || performance.now() > giveUpAtMs)
          throw new Error('The standby is not following. See cdk-etcd status.');
      }
      return proveLevel(this.follower, terms.request.survey, proofTools);
    });
  }
}

/** The ruling is written last, once nothing more will be. Every member then reads it. */
export async function takeOver(
  node: Node,
  { request: { id } }: Terms<'takeOver'>,
  { signal, show, wake, until }: Tools<'takeOver'>,
  prove: (tools: TakeOverTools) => Promise<number>,
): Result<'takeOver'> {
  const say = (phase: string, fence?: Proving['fence']): void => {
    show(() => ({ phase, fence }));
    wake();
  };
  const recorded = async (): Promise<Handovers> => {
    const { switchover } = await until((terms) => terms.switchover !== undefined);
    const { place, primary } = switchover as Switchover;
    return handoversAt(node, place, primary);
  };
  const awaitOffer = async (): Promise<Offer> => {
    say('waiting for the primary to stop its writes', 'wanted');
    for (const handovers = await recorded(); ; await node.clock.sleep(OFFER_EVERY_MS, signal)) {
      signal.throwIfAborted();
      const offer = await handovers.offerOf(id);
      if (offer) return offer;
    }
  };
  const revision = await prove({ signal, say, awaitOffer });
  await (await recorded()).rule(id, { outcome: 'taken', revision });
}
