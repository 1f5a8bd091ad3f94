// What a primary and its standby do about each other, through the folder of backups that they share.
import { messageOf } from '../../model/errors';
import { placesOf, showPlace, type BackupPlace } from '../../model/standby/config';
import { SUCCESSION_LOOK_MS, type Succession } from '../../model/standby/handover';
import type { Node } from '../node';
import { handoversAt, type Result, type Terms, type Tools } from './tools';

/** Writers are waiting. */
const RULING_EVERY_MS = 100;
/** Where it knows of no standby. A look at every round would add a third to an idle cluster's bill. */
const STANDBY_EVERY_MS = 5 * 60_000;

export async function settle(
  node: Node,
  { switchover }: Terms<'settle'>,
  { signal, until }: Tools<'settle'>,
): Result<'settle'> {
  const { id, place, primary } = switchover;
  const handovers = handoversAt(node, place, primary);
  for (; ; await node.clock.sleep(RULING_EVERY_MS, signal)) {
    const { withdrawal: reason } = await until(() => true);
    if (reason) await handovers.rule(id, { outcome: 'kept', reason });
    const ruling = await handovers.rulingOf(id);
    if (ruling) return ruling;
  }
}

/** Each place is looked at by itself, so that one which is down hides no other. */
export async function watchSuccession(
  node: Node,
  { situation, tenure, expectsStandby }: Terms<'watchSuccession'>,
  { signal, show, wake }: Tools<'watchSuccession'>,
): Result<'watchSuccession'> {
  const { self, clock, log } = node;
  const places = placesOf(situation.spec.snapshots);
  const [unlooked, unread] = [new Set(places), new Set(places)];
  const found = new AbortController();
  const watching = AbortSignal.any([signal, found.signal]);
  show(() => ({ hasLooked: unlooked.size === 0, hasRead: unread.size === 0 }));

  const watch = async (place: BackupPlace): Promise<Succession> => {
    const handovers = handoversAt(node, place, self.stateBucket);
    for (let hasStandby = expectsStandby; ;) {
      let pauseMs = SUCCESSION_LOOK_MS;
      try {
        hasStandby ||= await handovers.hasStandby();
        const succession = hasStandby ? await handovers.successionOf(tenure) : undefined;
        if (succession) return succession;
        if (!hasStandby) pauseMs = STANDBY_EVERY_MS;
        if (unread.delete(place) && unread.size === 0) wake();
      } catch (error) {
        const message = `cannot look for a successor at ${showPlace(place)}: ${messageOf(error)}`;
        log.ongoing(`successor ${showPlace(place)}`, 'warn', message, { remind: false });
      }
      if (unlooked.delete(place) && unlooked.size === 0) wake();
      await clock.sleep(pauseMs, watching);
      watching.throwIfAborted();
    }
  };
  return Promise.race(places.map(watch)).finally(() => found.abort());
}

export async function announce(
  node: Node,
  { place, word }: Terms<'announce'>,
  { signal, show, wake }: Tools<'announce'>,
): Result<'announce'> {
  const handovers = handoversAt(node, place, word.primary.owner);
  try {
    await handovers.register(node.self.stateBucket);
    await handovers.announce(word.primary.tenure, word);
  } catch (error) {
    show(() => ({ hasFailed: true }));
    wake();
    throw error;
  }
  show(() => ({ hasFailed: false }));
  // Time for a primary that runs after all to look, and to close.
  await node.clock.sleep(2 * SUCCESSION_LOOK_MS, signal);
  signal.throwIfAborted();
}
