import { isBusy } from '../../deploy/stack-status';
import { isLaterAccess } from '../../history/roster';
import { isCopying } from '../../replication/copy';
import { isSameData } from '../../restore/founders';
import { isStandby, mayHaveSuccessor, nextTenure, primaryOf, whyNotPrimary } from '../../standby/role';
import type { OperatorRequest, RequestOf } from '../../state/operator-request';
import {
  quorumOf,
  quorumWithout,
  succeededBy,
  type ClusterRecord,
  type Restore,
  type Staged,
} from '../../state/record';
import { hasForeignData } from './machine';
import { amendRecord, answerTo, wait, type Situation } from './situation';
import { stage, stagedFor } from './stage';
import type { Step } from './step';

/** No client is served meanwhile, and giving up loses nothing. */
const FOUNDERS_STOP_WITHIN_SECONDS = 60;

/** Checks and stages a snapshot while the cluster goes on serving, and begins to fence once the operator confirms. */
export function takeUpRestore(situation: Situation, request: RequestOf<'restore'>): Step | undefined {
  const { id, volumeId, location, fileKey, changes, version, revisionFloor, assumedDown } = request;
  const isSeed = volumeId === situation.self.volumeId;
  if (!isSeed && !request.founders?.includes(situation.self.volumeId)) return undefined;
  const failure = whyNotPrimary(situation.record);
  if (failure) return { kind: 'answer', answer: { id, failure } };
  const access = { keeps: !request.restoresAccess, hasOwn: hasOwnData(situation), backedUp: request.backedUpAccess };
  const source = { location, fileKey, changes };
  const founders = request.founders && situation.spec.members;
  const staging = stage(situation, {
    id,
    token: id,
    source,
    version,
    revisionFloor,
    access,
    ...(founders && { founders, skipsTrial: !isSeed }),
  });
  const staged = stagedFor(situation, id);
  if (staging || !request.confirmed || !staged || !isSeed) return staging;

  const others = situation.others?.filter((other) => other?.staged && isSameData(other.staged, staged)) ?? [];
  if (founders && others.length + 1 < quorumOf(founders.length))
    return yieldToDeploy(situation, request) ?? wait('a quorum of members to have staged the same data');
  const terms = { id, candidates: [volumeId], fromDisks: false, version, revisionFloor, assumedDown, fenced: [] };
  const sharesAccessWith = others.flatMap((other) => other?.transferKey ?? []);
  const restore = { ...terms, keepsAccessFor: staged.access?.keptFor, ...(founders && { sharesAccessWith }) };
  return yieldToDeploy(situation, request) ?? amendRecord(situation, { restore }, 'that a restore begins');
}

/** A recovery fences first, since disks can be compared only once nothing writes to them. */
export function takeUpRecovery(situation: Situation, request: RequestOf<'recover'>): Step | undefined {
  const { id, disks, revisionFloor, assumedDown, promotes } = request;
  const { record, self } = situation;
  if (!disks.includes(self.volumeId)) return undefined;
  const failure = promotes ? whyNoPromotion(record) : whyNotPrimary(record);
  if (failure) return { kind: 'answer', answer: { id, failure } };
  if (situation.members && !promotes) return abandon(situation, id, 'the cluster has a quorum');
  // The version may have risen unrecorded, and the newer binary reads either.
  const { version } = record.roll?.mayHaveRisen ? record.roll.to : record;
  const restore = { id, candidates: disks, fromDisks: true, version, revisionFloor, assumedDown, fenced: [] };
  const primary = primaryOf(record);
  const succeeded = primary && { id, primary, successor: nextTenure(self.stateBucket, record) };
  const change = promotes ? { restore: { ...restore, promotes }, succeeded } : { restore };
  return (
    yieldToDeploy(situation, request) ??
    amendRecord(situation, change, `that a ${promotes ? 'promotion' : 'recovery'} begins`)
  );
}

function whyNoPromotion(record: ClusterRecord): string | undefined {
  return mayHaveSuccessor(record) ? undefined : 'the cluster is the primary';
}

/** Whether this member would begin to fence on a request, and so must know of any deploy. */
export function mayBeginFence(request: OperatorRequest | undefined, record: ClusterRecord, volumeId: string): boolean {
  if (!request || request.generation !== record.generation?.number || request.id === record.restore?.id) return false;
  return (
    request.kind === 'recover' || (request.kind === 'restore' && request.confirmed && request.volumeId === volumeId)
  );
}

/** A deploy may have begun while the operator was being asked, or even have ended and changed what they agreed to. */
function yieldToDeploy({ spec, stackStatus }: Situation, request: RequestOf<'restore' | 'recover'>): Step | undefined {
  const { id, attempt = spec.attempt } = request;
  const refuse = (failure: string): Step => ({ kind: 'answer', answer: { id, failure } });
  if (stackStatus && isBusy(stackStatus)) return refuse(`a deploy is under way (${stackStatus})`);
  if (attempt !== spec.attempt) return refuse('a deploy has changed the cluster since the command began');
  return stackStatus ? undefined : wait('CloudFormation to say that no deploy is under way');
}

function hasOwnData(situation: Situation): boolean {
  return situation.disk.hasData && !hasForeignData(situation);
}

/** The record is on the volume by now, so this member stays stopped through a reboot with S3 out of reach. */
export function followRestore(situation: Situation, restore: Restore): Step {
  const { self, service, record } = situation;
  if (service.state !== 'stopped')
    return { kind: 'stopEtcd', reason: 'the cluster is being restored', isOneOfAll: true };
  if (!restore.fenced.some(({ volumeId }) => volumeId === self.volumeId)) return fence(situation, restore);

  const fenced = restore.fenced.map(({ volumeId }) => volumeId);
  const unheard = record.members.filter((m) => restore.candidates.includes(m.volumeId) && !fenced.includes(m.volumeId));
  const awaited = unheard.length > 0 ? unheard : quorumWithout(record, [...fenced, ...restore.assumedDown]);
  if (awaited.length > 0) return wait(`${awaited.map(({ name }) => name).join(', ')} to stop for the restore`);

  // A disk that could not be read may be the most advanced, and the operator has not agreed to lose it.
  const failures = restore.fenced.flatMap(({ failure }) => failure ?? []);
  const offers = restore.fenced.filter(
    ({ volumeId, revision }) => restore.candidates.includes(volumeId) && revision !== undefined,
  );
  const [best] = offers.sort((a, b) => Number(b.revision) - Number(a.revision));
  const advice = restore.fromDisks && best ? ['to give up such a disk, name its member with --without'] : [];
  if (!best || failures.length > 0) return abandon(situation, restore.id, [...failures, ...advice].join('; '));
  if (best.volumeId !== self.volumeId) return wait('another member to seed the restored cluster');
  const staged = stagedFor(situation, restore.id);
  if (!staged) return abandon(situation, restore.id, `the data that ${self.name} staged is gone`);
  return (
    awaitFounders(situation, restore, staged) ??
    keepAccess(situation, restore, staged) ??
    beginGeneration(situation, restore, staged)
  );
}

/** The data cannot start without a quorum of those that it names. One that comes later takes its place then. */
function awaitFounders(
  situation: Situation,
  { id, fenced }: Restore,
  { founders, revision }: Staged,
): Step | undefined {
  if (!founders) return undefined;
  const ready = fenced.filter((each) => founders.includes(each.volumeId) && each.revision === revision).length;
  if (ready >= quorumOf(founders.length)) return undefined;
  const isWorthWaiting =
    founders.length - fenced.length + ready >= quorumOf(founders.length) &&
    (situation.secondsFenced ?? 0) < FOUNDERS_STOP_WITHIN_SECONDS;
  return isWorthWaiting
    ? wait('more members with staged data to stop for the restore')
    : abandon(situation, id, 'too few members still have the staged data');
}

/** The access may have changed since the data was staged, and up to the moment that the members stopped. */
function keepAccess(situation: Situation, { id, keepsAccessFor, access }: Restore, staged: Staged): Step | undefined {
  if (keepsAccessFor === undefined) return undefined;
  if (isLaterAccess(access, staged.access)) return { kind: 'keepAccess', access };
  const reason = "no disk has the cluster's users and roles: to take the backup's, add --restore-access";
  return staged.access?.version === undefined ? abandon(situation, id, reason) : undefined;
}

function fence(situation: Situation, restore: Restore): Step {
  const { self } = situation;
  const { id, version, revisionFloor } = restore;
  const isCandidate = restore.candidates.includes(self.volumeId);
  if (isCandidate && restore.fromDisks && hasOwnData(situation)) {
    const salvaging = stage(situation, { id, token: id, source: 'disk', version, revisionFloor });
    if (salvaging) return salvaging;
  }
  const revision = stagedFor(situation, id)?.revision;
  const failure =
    isCandidate && revision === undefined
      ? `${self.name}: ${answerTo(situation, id)?.failure ?? 'it has no data'}`
      : undefined;
  const fenced = [...restore.fenced, { volumeId: self.volumeId, revision, failure }];
  const own = hasOwnData(situation) ? situation.access : undefined;
  const access = isLaterAccess(own, restore.access) ? own : restore.access;
  return amendRecord(
    situation,
    { restore: { ...restore, fenced, access } },
    'that this member has stopped for the restore',
  );
}

/** The one write that ends the old generation. Until it, giving up loses nothing. */
function beginGeneration(situation: Situation, restore: Restore, origin: Staged): Step {
  const { record, self } = situation;
  const next = succeededBy(record, {
    token: restore.id,
    seedVolumeId: self.volumeId,
    startsFrom: 'restore',
    origin,
    ...(origin.founders && { access: restore.access, accessReaders: restore.sharesAccessWith }),
  });
  const { tenure } = nextTenure(self.stateBucket, record);
  const promoted = restore.promotes && { tenure, steppedDown: undefined, promotion: undefined, fence: undefined };
  return amendRecord(
    situation,
    { ...next, ...promoted, version: restore.version },
    `that generation ${next.generation?.number} begins`,
  );
}

function abandon(situation: Situation, id: string, reason: string): Step {
  const unless = <T extends { id: string }>(entry?: T): T | undefined => (entry?.id === id ? undefined : entry);
  const { restore, succeeded } = situation.record;
  const change = { restore: unless(restore), succeeded: unless(succeeded), abandoned: { id, reason } };
  return amendRecord(situation, change, `that the restore is given up: ${reason}`);
}

/** Keeps a member that missed a restore from serving what the restore replaced. */
export function leaveOldGeneration(situation: Situation): Step | undefined {
  const { disk, record, service, missingState, members, rivals } = situation;
  const stopped = service.state === 'stopped';
  if ((disk.hasData || !stopped) && record.retiredTokens?.includes(disk.note.dataToken ?? '')) {
    return {
      kind: stopped ? 'setDataAside' : 'stopEtcd',
      reason: 'its generation is over',
      ...((isCopying(record) || (isStandby(record) && disk.note.started?.takesReplay)) && { isLostCopy: true }),
    };
  }
  // With S3 out of reach, the others' answers are the only sign of one.
  if (!missingState || members || rivals.length === 0) return undefined;
  const reason = `${rivals.join(', ')} serves another cluster`;
  return stopped ? wait(`${missingState}; ${reason}`) : { kind: 'stopEtcd', reason };
}
