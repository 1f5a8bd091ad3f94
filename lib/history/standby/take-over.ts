import { setTimeout as sleep } from 'node:timers/promises';
import { showLease } from '../../etcd/leases';
import type { Offer, Survey } from '../../model/standby/handover';
import { countKeys, digestOfKeys } from './digest';
import type { LogFollower } from './follower';

const LOOK_EVERY_MS = 50;
/** Writers are refused meanwhile, and the standby was level a moment before. */
const CATCH_UP_UNDER_FENCE_MS = 30_000;
/** Of backlog. It is applied while the primary's writers wait. */
const LEVEL_WITHIN_MS = 1_500;

export interface TakeOverTools {
  readonly signal: AbortSignal;
  readonly say: (phase: string) => void;
  /** Lets the primary be fenced, and waits for what it offers. */
  readonly awaitOffer: () => Promise<Offer>;
}

/**
 * Shows that a standby has all that its fenced primary has, then stops following. Returns their revision.
 *
 * Every key is compared first, while writers still run. Each revision after that is checked as it is applied.
 */
export async function proveLevel(
  follower: LogFollower,
  survey: Survey,
  { signal, say, awaitOffer }: TakeOverTools,
): Promise<number> {
  const { replayer, leases } = follower;
  const { cluster, origin } = follower.parts;
  const until = async (holds: () => boolean, failure = (): string => '', withinMs = Infinity): Promise<void> => {
    for (const giveUpAtMs = performance.now() + withinMs; !holds(); await sleep(LOOK_EVERY_MS, undefined, { signal })) {
      if (follower.isStopped) throw new Error(STOPPED);
      if (performance.now() > giveUpAtMs) throw new Error(failure());
    }
  };
  if (survey.clusterId !== origin.sourceClusterId)
    throw new Error(`The primary is cluster ${survey.clusterId}, and the standby follows ${origin.sourceClusterId}.`);

  say('catching up');
  await until(() => replayer.revision >= survey.revision);
  say('comparing every key');
  if ((await digestOfKeys(cluster, survey.revision, signal)) !== survey.digest) {
    follower.giveUp(`it differs from the primary at revision ${survey.revision}`);
    throw new Error(
      `The standby differs from the primary at revision ${survey.revision}, and starts again from a snapshot.`,
    );
  }
  say('catching up');
  await until(() => Date.now() - Number(follower.progress?.levelAtMs) <= LEVEL_WITHIN_MS);

  const offer = await awaitOffer();
  say('applying the last writes');
  await until(
    () => replayer.revision >= offer.revision && follower.rosters.accessDigest === offer.access,
    () =>
      replayer.revision < offer.revision
        ? `The change log did not reach revision ${offer.revision} in time.`
        : "The change log did not bring the primary's last users and roles in time.",
    CATCH_UP_UNDER_FENCE_MS,
  );
  const isLevel = await follower.betweenRevisions(async () => {
    if (replayer.revision > offer.revision) throw new Error('The primary went on past its fence.');
    const {
      spent: [left],
      mistimed: [wrong],
    } = await leases.match(new Map(offer.leases));
    if (left) throw new Error(`Lease ${showLease(left)} has keys on the standby, and the primary lacks it.`);
    if (wrong) {
      follower.giveUp(`lease ${showLease(wrong)} has another TTL than on the primary`);
      throw new Error(`Lease ${showLease(wrong)} has another TTL on the standby, which starts again from a snapshot.`);
    }
    const keys = await countKeys(cluster, offer.revision);
    if (keys !== offer.keys) throw new Error(`The primary has ${offer.keys} keys, and the standby ${keys}.`);
    await replayer.checkUntouched();
    follower.stop();
    return true;
  });
  if (!isLevel) throw new Error(STOPPED);
  return offer.revision;
}

const STOPPED = 'The standby has stopped following. See cdk-etcd status.';
