import * as z from 'zod';
import { CopyReport, Proof } from '../replication/copy';
import { StandbyReport } from '../standby/report';
import { Answer } from './operator-request';
import { quorumOf, Staged } from './record';

export const STATUS_FORMAT = 1;
export const STATUS_INTERVAL_MS = 30_000;
/** Three missed reports. */
const STALE_AFTER_SECONDS = 90;

export const Work = z.object({ phase: z.string(), done: z.number().optional(), total: z.number().optional() });
export type Work = z.infer<typeof Work>;

/** How the phase of long work begins, once it has failed. */
export const ABOUT_TO_RETRY = 'about to try again';

export const CopyLag = z.object({
  name: z.string(),
  /** How long the oldest new object has waited, or else how long the copy has been failing. */
  behindSeconds: z.number(),
  error: z.string().optional(),
});
export type CopyLag = z.infer<typeof CopyLag>;

/** What one member says of itself. */
export const MemberStatus = z.looseObject({
  format: z.number(),
  name: z.string(),
  instanceId: z.string().optional(),
  launchVersion: z.string().optional(),
  /** preparing, joining, recovering, restoring, serving or leaving. A string, so that later agents can add more. */
  phase: z.string(),
  acceptsClients: z.boolean(),
  waitingFor: z.string().optional(),
  /** Set when the member cannot go on without help. */
  fault: z.string().optional(),
  /** Voters that this member cannot get a quorum read from. */
  votersDown: z.array(z.string()),
  /** Its etcd runs, and too few others answer it to make a quorum. */
  isCutOff: z.boolean().optional(),
  etcd: z
    .looseObject({
      version: z.string(),
      clusterId: z.string(),
      memberId: z.string(),
      isLeader: z.boolean(),
      isLearner: z.boolean(),
      revision: z.number(),
      databaseBytes: z.number(),
      alarms: z.array(z.string()).readonly().optional(),
      corruptIds: z.array(z.string()).readonly().optional(),
    })
    .optional(),
  snapshotError: z.string().optional(),
  changeLogError: z.string().optional(),
  /** What the log has lost since it was shipped. */
  changeLogLoss: z.string().optional(),
  /** How long the oldest write that is not in the change log has waited. 0 if none has, or another member ships. */
  unshippedSeconds: z.number().optional(),
  /** One for each of `snapshots.copies`. */
  backupCopies: z.array(CopyLag).optional(),
  /** What the care of the database needs a person for. */
  upkeepProblem: z.string().optional(),
  /** The mark of the clients whose users and roles it last found in force. */
  clientsMark: z.string().optional(),
  /** Long work that a deploy may be waiting for. */
  work: Work.optional(),
  copy: CopyReport.optional(),
  standby: StandbyReport.optional(),
  /** A primary's part in a switchover. */
  handOver: Proof.optional(),
  lateWrite: z.string().optional(),
  /** detached, blank, unrecognised, formatted or mounted. */
  volume: z.string().optional(),
  /** What etcd last reported, even if it no longer answers. */
  lastRevision: z.number().optional(),
  hasData: z.boolean().optional(),
  /** The age public key for secrets that are meant for this member alone. */
  transferKey: z.string().optional(),
  /** An agent without it would leave such a request unanswered. */
  canRevert: z.boolean().optional(),
  canHandOver: z.boolean().optional(),
  canFound: z.boolean().optional(),
  staged: Staged.optional(),
  answer: Answer.optional(),
});
export type MemberStatus = z.infer<typeof MemberStatus>;

export interface Report {
  readonly status: MemberStatus;
  /** By S3's clock at both ends, so a wrong clock on a node does not matter. */
  readonly ageSeconds: number;
}

/** By member name. A member that never reported has no entry. */
export type Reports = ReadonlyMap<string, Report>;

export function freshStatus(reports: Reports, member: string): MemberStatus | undefined {
  const report = reports.get(member);
  return report && report.ageSeconds <= STALE_AFTER_SECONDS ? report.status : undefined;
}

/** Undefined once work that a member was asked for is not worth waiting on. A new machine reports before it has the volume. */
export function workingStatus(reports: Reports, member: string): MemberStatus | undefined {
  const status = freshStatus(reports, member);
  return status?.volume === 'detached' ? undefined : status;
}

/** A few words on where a member stands. */
export function conditionOf(reports: Reports, member: string): string {
  const status = freshStatus(reports, member);
  if (status) return status.fault ?? status.waitingFor ?? status.phase;
  const age = reports.get(member)?.ageSeconds;
  return age === undefined ? 'no report from its machine' : `no report for ${Math.round(age)} s`;
}

/** Members that are not serving, by their own word or by another member's, each with the reason. */
export function unhealthyMembers(members: readonly string[], reports: Reports): { name: string; reason: string }[] {
  const witnesses = (name: string): string[] =>
    members.filter((other) => freshStatus(reports, other)?.votersDown.includes(name));
  const isCutOff = (name: string): boolean => witnesses(name).length >= quorumOf(members.length);
  return members.flatMap((name) => {
    if (freshStatus(reports, name)?.phase !== 'serving') return [{ name, reason: conditionOf(reports, name) }];
    // A member that most cannot reach may have frozen, and its last report would blame a sound one.
    const witness = witnesses(name).find((other) => isCutOff(name) || !isCutOff(other));
    // If it were still there, it would have missed a member that is cut off.
    const unmissed = members.find((other) => freshStatus(reports, other)?.isCutOff && !witnesses(other).includes(name));
    const accuser = witness ?? unmissed;
    return accuser ? [{ name, reason: `it does not answer ${accuser}` }] : [];
  });
}

/** Whether a member's agent is there, and has a volume that it can work on. */
export function isAtHand(reports: Reports, member: string): boolean {
  return ['blank', 'formatted', 'mounted'].includes(freshStatus(reports, member)?.volume ?? '');
}

/** Whether a restored cluster should keep its clients waiting until this member has joined. */
export function canJoin(reports: Reports, member: string): boolean {
  return isAtHand(reports, member) && !freshStatus(reports, member)?.fault;
}
