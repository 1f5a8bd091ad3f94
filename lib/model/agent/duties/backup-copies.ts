import type { Duties } from '../jobs';
import { keyOf } from '../supervision';
import { rankOf } from '../decide/rank';
import type { Occasion } from './turns';

/** Every member copies what it has written. That needs no etcd, and so goes on while it is down or being deleted. */
export function tendBackupCopies({ situation }: Occasion): Duties {
  const { snapshots } = situation.spec;
  if (!snapshots.copies?.length) return {};
  // With no healthy member there are no ranks, and the copy may soon be all that is left.
  const isFirst = rankOf(situation) === 0 || !situation.members?.some(({ healthy }) => healthy);
  return { copyBackups: { key: keyOf(snapshots), terms: { situation, isFirst } } };
}
