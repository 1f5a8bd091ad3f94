import { trustOf, whyStageSkipped } from '../../certificates/trust';
import { isInReserve } from '../../standby/role';
import { hasVoterOn, type EnrolledMember, type Roll } from '../../state/record';
import { describeRoll, hopsLeft, nextRoll } from '../../upgrades/roll';
import { withoutClaim } from './claim';
import { certify } from './machine';
import type { EtcdMember } from './observation';
import { finishRoll, hasRisen, isUndoing, undoRoll } from './roll-back';
import { amendRecord, amendRoll, answerTo, blocked, wait, type Situation } from './situation';
import type { Step, Task } from './step';

/** A healthy member's part in changing the version or the settings. */
export function takePartInRoll(situation: Situation, members: readonly EtcdMember[]): Step | undefined {
  const { record, spec, gateOpen, machinesSettled } = situation;
  const { roll } = record;
  if (roll && isUndoing(situation, roll)) return undoRoll(situation, roll, members);
  if (!(spec.isRollback ? machinesSettled : gateOpen)) return undefined;
  const next = roll ?? nextRoll(spec, record);
  if (!next) return undefined;
  // The Check resource refuses this, but a spec can also be put back by hand.
  const skipped = whyStageSkipped(record, next.to);
  if (skipped) return withoutClaim(situation, blocked(skipped));
  const obstacle = obstacleIn(situation, members);
  const step = obstacle
    ? wait(obstacle)
    : roll
      ? advance(situation, roll, members)
      : amendRecord(situation, { roll: next }, `that ${describeRoll(next)} begins`);
  // A member that has just restarted still holds the claim.
  return withoutClaim(situation, step);
}

function obstacleIn({ record, spec }: Situation, members: readonly EtcdMember[]): string | undefined {
  if (record.claim) return `${record.claim.member} to ${record.claim.purpose}`;
  const joining = spec.members.find(({ volumeId }) => !hasVoterOn(record, volumeId));
  const unready = joining ?? members.find((member) => !member.healthy);
  return unready && `${unready.name || unready.address} to be a healthy voter`;
}

function advance(situation: Situation, roll: Roll, members: readonly EtcdMember[]): Step {
  const { record, self, listed } = situation;
  const voters = record.members.filter(({ address }) => members.some((member) => member.address === address));
  const namesOf = (list: EnrolledMember[]): string => list.map(({ name }) => name).join(', ');
  if (!roll.prepared.includes(self.volumeId)) return prepare(situation, roll);
  const unprepared = voters.filter(({ volumeId }) => !roll.prepared.includes(volumeId));
  if (unprepared.length > 0) return wait(`${namesOf(unprepared)} to check the new binaries and flags`);

  const left = voters.filter(({ volumeId }) => !roll.moved.includes(volumeId));
  const leader = members.find((member) => member.isLeader);
  const next = left.find(({ address }) => address !== leader?.address) ?? left[0];
  if (!next) return listed?.isLeader ? conclude(situation, roll) : wait(`the leader to end ${describeRoll(roll)}`);
  if (next.volumeId !== self.volumeId) return wait(`${next.name} to take its turn in ${describeRoll(roll)}`);
  const claim = { member: self.name, volumeId: self.volumeId, purpose: 'restart' };
  const mayHaveRisen = roll.kind === 'minor' && left.length === 1;
  return (
    rehearse(situation, roll) ??
    beforeFirstRestart(situation, roll) ??
    (left.length === 1 && voters.length > 1 ? beforeLastRestart(situation, roll) : undefined) ??
    amendRecord(
      situation,
      { claim, roll: { ...roll, moved: [...roll.moved, self.volumeId], ...(mayHaveRisen && { mayHaveRisen }) } },
      `its turn in ${describeRoll(roll)}`,
    )
  );
}

/** Runs a task once for this roll. Undefined once it has passed. A failure has the roll undone. */
function pass(situation: Situation, roll: Roll, name: string, task: Task): Step | undefined {
  const id = taskId(roll, name);
  const answer = answerTo(situation, id);
  if (!answer) return { ...task, id };
  const undo = answer.failure && `${situation.self.name}: ${answer.failure}`;
  return undo ? amendRoll(situation, { ...roll, undo }, `that ${describeRoll(roll)} failed`) : undefined;
}

function taskId({ attempt, to }: Roll, name: string): string {
  return `${attempt} ${to.version} ${name}`;
}

/** Every later hop is checked too, so that a path is not found to be closed halfway along. */
function prepare(situation: Situation, roll: Roll): Step {
  const { spec, record, self, architecture } = situation;
  if (situation.disk.certificates === 'due' && trustOf(roll.to).signer !== trustOf(record).signer)
    return certify(situation);
  const hops = roll.kind === 'rollback' ? [] : hopsLeft(spec, record);
  const versions = [...new Set([roll.to.version, ...hops.map(({ version }) => version)])];
  const task = {
    kind: 'prepareRoll',
    running: record.version,
    configs: versions.map((version) => ({
      version,
      settings: version === roll.to.version ? roll.to.settings : spec.settings,
      acceptsClients: true,
    })),
    releases: spec.releases.filter((each) => each.architecture === architecture && versions.includes(each.version)),
    needsAuthOff: hops.some(({ needs }) => needs.includes('auth-off')),
    needsNoV2Keys: roll.needs.includes('no-v2-keys'),
  } as const;
  return (
    pass(situation, roll, 'prepare', task) ??
    amendRoll(situation, { ...roll, prepared: [...roll.prepared, self.volumeId] }, 'that this member is ready to roll')
  );
}

/** Once for a deploy, before anything restarts. A downgrade rests on work that etcd does on the live cluster. */
function rehearse(situation: Situation, roll: Roll): Step | undefined {
  const { spec, record } = situation;
  const hops = spec.isRollback ? [] : hopsLeft(spec, record);
  const isFirstRoll = hops.length === spec.path?.length && !record.forcesRaftSnapshot;
  if (roll.isRehearsed || roll.moved.length > 0 || !isFirstRoll) return undefined;
  if (hops.length === 0 || hops.some(({ kind }) => kind === 'downgrade')) return undefined;
  const task = {
    kind: 'rehearseUpgrade',
    running: record.version,
    versions: hops.map(({ version }) => version),
  } as const;
  return (
    pass(situation, roll, 'rehearse', task) ??
    amendRoll(situation, { ...roll, isRehearsed: true }, 'that the rehearsal passed')
  );
}

function changesVersion({ kind }: Roll): boolean {
  return kind !== 'settings' && kind !== 'rollback';
}

function beforeFirstRestart(situation: Situation, roll: Roll): Step | undefined {
  // A standby's data is in its primary's backups, and a snapshot here would pass for a primary's.
  if (changesVersion(roll) && !roll.snapshot && !isInReserve(situation.record)) {
    const pin = `the last on etcd ${situation.record.version}, before ${roll.to.version}`;
    const snapshot = answerTo(situation, taskId(roll, 'snapshot'))?.location;
    return (
      pass(situation, roll, 'snapshot', { kind: 'takeSnapshot', pin, extraKeys: [] }) ??
      amendRoll(situation, { ...roll, snapshot }, 'the pinned snapshot')
    );
  }
  return roll.kind === 'downgrade' && roll.moved.length === 0
    ? pass(situation, roll, 'downgrade', { kind: 'enableDowngrade', version: roll.to.version })
    : undefined;
}

/** The last moment at which the old binary can still be put back. */
function beforeLastRestart(situation: Situation, roll: Roll): Step | undefined {
  const { soakSeconds = 0 } = situation.spec;
  if (!changesVersion(roll)) return undefined;
  if (situation.steadySeconds < soakSeconds)
    return wait(`the others to serve for ${soakSeconds} s on etcd ${roll.to.version}`);
  return pass(situation, roll, 'compare before', { kind: 'compareHashes' });
}

function conclude(situation: Situation, roll: Roll): Step {
  if (roll.kind === 'minor' && !hasRisen(situation, roll)) return wait("etcd to raise the cluster's version");
  const comparing = changesVersion(roll)
    ? pass(situation, roll, 'compare after', { kind: 'compareHashes' })
    : undefined;
  return comparing ?? finishRoll(situation, roll);
}
