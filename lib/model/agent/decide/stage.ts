import type { SourceCluster } from '../../replication/source-cluster';
import { isSameData } from '../../restore/founders';
import { canDecrypt } from '../../snapshots/can-decrypt';
import { primaryOf, STANDBY_HAS_LEFT } from '../../standby/role';
import { hasVoterOn, type Generation, type Staged } from '../../state/record';
import { restoreToolFor } from '../../upgrades/releases';
import { freshStartOf } from './fresh-start';
import { install } from './machine';
import { amendRecord, answerTo, blocked, wait, type Situation } from './situation';
import type { Staging, Step } from './step';

export function stagedFor({ disk }: Situation, token: string): Staged | undefined {
  return disk.staged?.token === token ? disk.staged : undefined;
}

/** The next step toward a staged data directory. None is left once it is staged, or has failed. */
export function stage(situation: Situation, job: Omit<Staging, 'toolVersion'>): Step | undefined {
  if (stagedFor(situation, job.token) || answerTo(situation, job.id)?.failure) return undefined;
  const available = situation.spec.releases.map(({ version }) => version);
  const toolVersion = restoreToolFor(job.version, { available });
  if (!toolVersion) {
    return {
      kind: 'answer',
      answer: { id: job.id, failure: `no release at hand can restore for etcd ${job.version}` },
    };
  }
  return install(situation, job.version) ?? install(situation, toolVersion) ?? { kind: 'stage', ...job, toolVersion };
}

/** For the seed of a generation that starts from data. Whatever goes wrong, it never starts empty. */
export function seedFromData(situation: Situation, generation: Generation): Step {
  const staged = stagedFor(situation, generation.token);
  // Data that was staged anew may have come further.
  const isRecorded = staged?.sha256 === generation.origin?.sha256 && staged?.revision === generation.origin?.revision;
  if (staged && isRecorded) return { kind: 'adoptStaged', token: generation.token };
  if (staged) return amendRecord(situation, { generation: { ...generation, origin: staged } }, 'the initial data');
  if (generation.startsFrom === 'restore') return blocked('the data that it staged is gone: run the restore again');
  if (generation.startsFrom === 'standby') return stageStandby(situation, generation.token);
  const { sourceCluster } = situation.spec;
  return sourceCluster ? stageSource(situation, generation, sourceCluster) : stageInitialData(situation, generation);
}

/**
 * For a member that has staged what the seed has. Its data makes it a voter that has yet to vote, however late it comes.
 * One that lacks it is removed and joins again, as after a lost disk.
 */
export function joinAsFounder(
  situation: Situation,
  { token, origin, access, accessReaders: readers, seedVolumeId, clusterId }: Generation,
): Step | undefined {
  const staged = stagedFor(situation, token);
  const isInEtcd = !situation.members || situation.listed?.isLearner === false;
  if (
    !staged ||
    !origin?.founders ||
    !isSameData(staged, origin) ||
    (seedVolumeId === situation.self.volumeId && !clusterId) ||
    !isInEtcd
  )
    return undefined;
  if (staged.access?.version === origin.access?.version) return { kind: 'adoptStaged', token };
  const canRead =
    access && access.version === origin.access?.version && readers?.includes(staged.access?.keptFor ?? '');
  return canRead ? { kind: 'keepAccess', access } : undefined;
}

export function stageStandby(situation: Situation, token: string): Step {
  const { spec, record, gateOpen } = situation;
  if (!spec.standby) return blocked(STANDBY_HAS_LEFT);
  // What stopped the follower may be a revision that the delay has yet to reach.
  const isHurried = situation.request?.kind === 'catchUp';
  const primary = primaryOf(record);
  const expected = primary && { ...primary, isSuccessor: record.steppedDown !== undefined };
  const source = { standby: isHurried ? { ...spec.standby, delaySeconds: 0 } : spec.standby, expected };
  const keepsTrying = !gateOpen || token !== record.generation?.token;
  const job = { id: token, token, source, version: record.version, revisionFloor: 0, keepsTrying };
  return stage(situation, job) ?? blocked(`${answerTo(situation, token)?.failure}`);
}

function stageSource(situation: Situation, { token }: Generation, cluster: SourceCluster): Step {
  const { record, gateOpen } = situation;
  const source = { cluster, quotaBytes: record.settings.quotaBytes };
  const job = { id: token, token, source, version: record.version, revisionFloor: 0, keepsTrying: !gateOpen };
  return stage(situation, job) ?? blocked(`${answerTo(situation, token)?.failure}`);
}

function stageInitialData(situation: Situation, { token }: Generation): Step {
  const { spec, request, record, self, disk } = situation;
  if (!spec.initialData) return blocked('initialData has left the template before it was used');
  const { location, keys, moment } = spec.initialData;
  const unlock = request?.kind === 'unlock' && request.volumeId === self.volumeId ? request : undefined;
  const source = unlock
    ? { location: unlock.location, fileKey: unlock.fileKey, changes: unlock.changes }
    : { location, keys, moment };
  const id = unlock?.id ?? token;
  const staging = stage(situation, { id, token, source, version: record.version, revisionFloor: 0 });
  if (staging) return staging;
  // With a public key in the list, the private one is meant to stay with the operator.
  return disk.note.answer?.locked && !keys.every(canDecrypt)
    ? wait(`cdk-etcd unlock, to open ${disk.note.answer.location}`)
    : blocked(`cannot use the initial data: ${answerTo(situation, id)?.failure}`);
}

/** The ids and tokens of the stagings that something may yet come of. Undefined while that cannot be told. */
function awaitedStagings(situation: Situation): string[] | undefined {
  const { record, request, missingState, requestKnown } = situation;
  if (missingState || !requestKnown) return undefined;
  const { restore, generation } = record;
  const mayFound = generation?.origin?.founders && !hasVoterOn(record, situation.self.volumeId);
  const unseeded = generation?.clusterId && !mayFound ? undefined : generation?.token;
  return [request?.id, restore?.id, unseeded, freshStartOf(situation)?.token].flatMap((id) => id ?? []);
}

/** Whether the staging with this id should stop, as after Ctrl-C. */
export function isWithdrawn(situation: Situation, id: string): boolean {
  return awaitedStagings(situation)?.includes(id) === false;
}

/** Frees the room that staging took, once nothing can come of it. */
export function discardStaleStaging(situation: Situation): Step | undefined {
  const { hasStaging, staged } = situation.disk;
  const isStale = staged ? isWithdrawn(situation, staged.token) : awaitedStagings(situation)?.length === 0;
  return hasStaging && isStale ? { kind: 'discardStaged' } : undefined;
}
