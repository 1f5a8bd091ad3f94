import { isDeepStrictEqual } from 'node:util';
import type { Roll } from '../../state/record';
import { describeRoll } from '../../upgrades/roll';
import { minorOf } from '../../upgrades/version';
import { canRestart, underClaim, withoutClaim } from './claim';
import type { EtcdMember } from './observation';
import { amendRecord, amendRoll, answerTo, configOf, wait, type Situation } from './situation';
import type { Step } from './step';

/** How each minor refuses data whose cluster version has passed it. */
const REFUSES_NEWER_DATA = /cannot be downgraded|invalid downgrade|version \\?"3\.\d+\.\d+\\?" is not supported/;

/** A roll lasts as long as the deploy that began it goes forward. */
export function isUndoing({ spec, gateOpen, machinesSettled }: Situation, roll: Roll): boolean {
  const deployHasEnded = machinesSettled && !gateOpen && roll.kind !== 'rollback';
  return roll.undo !== undefined || roll.attempt !== spec.attempt || deployHasEnded;
}

/** The point of no return, as etcd itself reports it. */
export function hasRisen({ clusterVersion, service }: Situation, roll: Roll): boolean {
  if (roll.kind !== 'minor') return false;
  if (clusterVersion !== undefined) return minorOf(clusterVersion) >= minorOf(roll.to.version);
  return service.state === 'crashing' && REFUSES_NEWER_DATA.test(service.reason);
}

export function finishRoll(situation: Situation, roll: Roll): Step {
  const { record } = situation;
  const pinned = roll.snapshot ? [{ version: record.version, location: roll.snapshot }] : [];
  const reason = `${roll.undo}; ${describeRoll(roll)} was past its point of no return, and stands`;
  const change = {
    forcesRaftSnapshot: undefined,
    ...roll.to,
    roll: undefined,
    lastSnapshots: [...(record.lastSnapshots ?? []), ...pinned],
    abandoned: roll.undo ? { id: roll.attempt, reason } : roll.kind === 'rollback' ? record.abandoned : undefined,
  };
  return amendRecord(situation, change, `that ${describeRoll(roll)} is complete`);
}

/**
 * What a roll asks of a member whatever state its etcd is in. It comes before every start, so an old binary is put back
 * only on the word of an observation made after the new one had stopped.
 */
export function guardRoll(situation: Situation): Step | undefined {
  const { record, self, service, disk, missingState, members, listed } = situation;
  const { roll } = record;
  if (!roll || missingState) return undefined;
  const undoing = isUndoing(situation, roll);
  if (undoing && hasRisen(situation, roll)) return finishRoll(situation, roll);
  if (!roll.moved.includes(self.volumeId)) return undefined;

  const crashing = service.state === 'crashing' && disk.note.started?.version === roll.to.version;
  if (crashing && !undoing) {
    return amendRoll(
      situation,
      { ...roll, undo: `${self.name}: ${service.reason}` },
      `that ${describeRoll(roll)} failed`,
    );
  }
  // Going back costs nothing for a member that is down, or has not yet left, so it needs no turn.
  const isDown = crashing || (members ? !listed?.healthy : record.members.length === 1);
  const hasYetToRestart = !isDeepStrictEqual(disk.note.started, configOf(situation));
  return undoing && (isDown || hasYetToRestart) ? moveBack(situation, roll) : undefined;
}

function moveBack(situation: Situation, roll: Roll): Step {
  const moved = roll.moved.filter((volumeId) => volumeId !== situation.self.volumeId);
  const mayHaveRisen = situation.clusterVersion === undefined ? roll.mayHaveRisen : undefined;
  return amendRoll(
    situation,
    { ...roll, moved, mayHaveRisen },
    `that this member goes back to etcd ${situation.record.version}`,
  );
}

/** A healthy member's part in undoing a roll: followers first, one at a time, as on the way out. */
export function undoRoll(situation: Situation, roll: Roll, members: readonly EtcdMember[]): Step | undefined {
  const { record, self, listed, machinesSettled } = situation;
  const hasMoved = ({ address }: EtcdMember): boolean =>
    record.members.some((member) => member.address === address && roll.moved.includes(member.volumeId));
  // Going back now would race with the leader, which raises the version as soon as all members run the new one.
  if (roll.kind === 'minor' && members.every((member) => member.healthy && hasMoved(member))) {
    return withoutClaim(situation, wait("etcd to raise the cluster's version"));
  }
  const left = members.filter((member) => member.healthy && hasMoved(member));
  const next = left.find((member) => !member.isLeader) ?? left[0];
  if (!next) return record.claim ? undefined : endUndo(situation, roll);
  if (next !== listed) return withoutClaim(situation, wait(`${next.name} to go back to etcd ${record.version}`));
  if (!machinesSettled) return withoutClaim(situation, wait('CloudFormation to finish with the machines'));
  return canRestart(members, listed.id) && roll.moved.includes(self.volumeId)
    ? underClaim(situation, 'restart', moveBack(situation, roll))
    : withoutClaim(situation, wait('enough healthy voters to restart'));
}

/** A member that is down needs no turn: it reads the record before it starts. */
function endUndo(situation: Situation, roll: Roll): Step {
  const id = `${roll.attempt} cancel`;
  if (roll.kind === 'downgrade' && !answerTo(situation, id)) return { kind: 'cancelDowngrade', id };
  // The cause comes first, since CloudFormation shows only the first 64 characters.
  const reason = `${roll.undo ?? 'the deploy did not finish'}; ${describeRoll(roll)} was undone`;
  const change = { roll: undefined, abandoned: { id: roll.attempt, reason } };
  return amendRecord(situation, change, `that ${describeRoll(roll)} is undone`);
}
