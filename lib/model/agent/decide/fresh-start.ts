import { followerOf, isInReserve } from '../../standby/role';
import { rankOf } from './rank';
import type { Situation } from './situation';

/** Long enough for machines to be replaced. The others then each give the first a head start. */
const WITHOUT_QUORUM_SECONDS = { least: 300, more: 60 };

/** Set if this member should stage the primary's backups anew, for the next generation. */
export function freshStartOf(situation: Situation): { token: string; reason: string } | undefined {
  const { record, spec, self, wanted, missingState } = situation;
  if (!spec.standby || !isInReserve(record) || !wanted || missingState) return undefined;
  if (record.restore ?? record.promotion ?? spec.closing) return undefined;
  const reason = whyStartAfresh(situation);
  return reason ? { token: `standby-${Number(record.generation?.number) + 1}-${self.volumeId}`, reason } : undefined;
}

function whyStartAfresh(situation: Situation): string | undefined {
  const { record, self, standby, gateOpen, machinesSettled } = situation;
  if (hasLostQuorum(situation)) return 'it has lost its quorum';
  // A staging that fails would fail the deploy, which may be the upgrade that it needs.
  if (gateOpen || !machinesSettled || record.roll) return undefined;
  if (record.steppedDown)
    return record.steppedDown.lastSnapshot && rankOf(situation) === 0 ? 'another cluster has taken over' : undefined;
  const { trouble } = standby?.report ?? {};
  return trouble?.kind === 'lost' && followerOf(record) === self.volumeId ? trouble.reason : undefined;
}

/** One member's view is not enough: it may be the only one that is cut off, or the first to be back. */
function hasLostQuorum({ record, spec, self, standby, others }: Situation): boolean {
  const { generation, steppedDown } = record;
  const place = spec.members.findIndex(({ volumeId }) => volumeId === self.volumeId);
  const hasLasted =
    Number(standby?.secondsWithoutQuorum) >= WITHOUT_QUORUM_SECONDS.least + place * WITHOUT_QUORUM_SECONDS.more;
  if (!hasLasted || !others || others.some((status) => status?.phase === 'serving')) return false;
  if (!steppedDown) return generation?.origin !== undefined;
  const hasUnsavedWrites = !steppedDown.isPlanned && !steppedDown.lastSnapshot;
  return !hasUnsavedWrites || others.every((status) => status?.volume === 'mounted');
}
