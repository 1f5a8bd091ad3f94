import { canRestart, underClaim } from './claim';
import { hasForeignData } from './machine';
import type { EtcdMember } from './observation';
import { answerTo, type Situation } from './situation';
import type { Step } from './step';

/** Long enough for several starts to have failed alike. */
const HEAL_AFTER_SECONDS = 15;
/** One answer that came late, or an election, is no reason to refuse an operator. */
const DOUBT_PASSES_SECONDS = 10;
/** What etcd says when its files are wrong, as opposed to its flags, its ports or its disk's room. */
const DAMAGE =
  /\b(wal|walpb|snap|bbolt|bolt|crc|freelist|tocommit|SIGBUS)\b|corrupt|invalid database|checksum error|recover v3 backend|page \d+|unexpected EOF/i;

/** The machine's faults, whose messages name the same files. */
const NOT_DAMAGE = /no space left|permission denied|read-only file system|too many open files|cannot allocate|locked/i;

/** Whether the cluster goes on, with every write, if this member's copy is taken away. */
export function isDispensable(members: readonly EtcdMember[] | undefined, listed: EtcdMember | undefined): boolean {
  if (!members) return false;
  return !listed || (members.some((other) => other !== listed && other.healthy) && canRestart(members, listed.id));
}

function retire({ service }: Situation, reason: string): Step {
  return { kind: service.state === 'stopped' ? 'setDataAside' : 'stopEtcd', reason };
}

/** Sets this member's data aside because an operator asks. Without data it then joins anew, as any member does. */
export function followReplacement(situation: Situation): Step | undefined {
  const { request, self, disk, members, listed, record } = situation;
  if (request?.kind !== 'replace' || request.volumeId !== self.volumeId) return undefined;
  const { id } = request;
  if (answerTo(situation, id) || record.restore) return undefined;
  if (!disk.hasData) return { kind: 'answer', answer: { id } };
  const reason = 'an operator is replacing this member';
  if (hasForeignData(situation)) return retire(situation, reason);
  if (isDispensable(members, listed)) return underClaim(situation, 'be replaced', retire(situation, reason));
  if ((situation.secondsIndispensable ?? Infinity) < DOUBT_PASSES_SECONDS) return undefined;
  return { kind: 'answer', answer: { id, failure: 'the other members have no quorum without it' } };
}

/**
 * Heals damaged data unasked. The member is removed first, which only a quorum of the others can do, and the rule for
 * a member that is no longer listed then sets its data aside.
 */
export function healDamage(situation: Situation, reason: string, forSeconds: number): Step | undefined {
  const { members, listed, disk, wanted } = situation;
  // Once a roll has moved it, the likelier cause is the new binary, and putting the old one back is the cure.
  const hasMoved = situation.record.roll?.moved.includes(situation.self.volumeId);
  if (hasMoved || !wanted || !disk.hasData || forSeconds < HEAL_AFTER_SECONDS || !DAMAGE.test(reason)) return undefined;
  if (NOT_DAMAGE.test(reason) || !isDispensable(members, listed)) return undefined;
  return listed
    ? underClaim(situation, 'heal', { kind: 'removeMember', memberId: listed.id, reason })
    : { kind: 'stopEtcd', reason: 'its data is damaged' };
}
