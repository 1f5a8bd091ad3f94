// What a round must look up, given what it has read so far.
import type { BootConfig } from '../machine/boot-config';
import type { OperatorRequest } from '../state/operator-request';
import { isRestoring } from '../state/record';
import type { Disk } from './decide/observation';
import { mayBeginFence } from './decide/restore';
import { isApart, type Plan } from './decide/situation';
import type { ChoreMemory } from './duties';
import type { UnitReading } from './readings';

/** The volumes of the members that CloudFormation may be waiting to delete. */
export function volumesThatMayDepart({ spec, record, missingState }: Plan): string[] {
  const isWanted = (id: string): boolean => spec.members.some(({ volumeId }) => volumeId === id);
  return missingState ? [] : record.members.map(({ volumeId }) => volumeId).filter((id) => !isWanted(id));
}

/**
 * A restore begins once its founders have staged it, and opens without the members that are in no state to join. The last
 * open port is never closed, and a standby that others still serve is not given up.
 */
export function needsReports(
  { record, missingState }: Plan,
  self: BootConfig,
  request: OperatorRequest | undefined,
  chores: ChoreMemory,
): boolean {
  if (missingState || record.restore) return false;
  const lacksQuorum = chores.standby?.withoutQuorumSinceMs !== undefined;
  const mayClosePort = isApart({ record, self }) || chores.holdsDoor === true;
  return mayBeginFence(request, record, self.volumeId) || isRestoring(record) || mayClosePort || lacksQuorum;
}

/** The keys to which this member must encrypt its users and roles, as it is fenced for a restore that keeps them. */
export function accessWantedFor(
  { record: { restore } }: Plan,
  volumeId: string,
  disk: Disk,
  unit: UnitReading,
): string[] | undefined {
  const isFenced = restore?.fenced.some((each) => each.volumeId === volumeId);
  const { keepsAccessFor, sharesAccessWith = [] } = restore ?? {};
  return disk.hasData && !unit.active && !isFenced && keepsAccessFor
    ? [keepsAccessFor, ...sharesAccessWith]
    : undefined;
}

export function needsAuth({ spec, record }: Plan, disk: Disk): boolean {
  return (spec.closing !== undefined || record.fence?.on === 'primary') && disk.hasData;
}
