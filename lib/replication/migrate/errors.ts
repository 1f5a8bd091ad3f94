import { isRefusal, type ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { PermanentError } from '../../model/errors';
import { showKey } from '../../model/replication/key-range';

export const CONFLICTS_NAMED = 5;

/** Something moved under the copy. Comparing the two sides again will mend it, or name it. */
export class DisturbedError extends Error {}

/** What the two sides hold forbids the copy. */
export class RefusalError extends PermanentError {}

export class ConflictError extends RefusalError {
  constructor(keys: readonly Buffer[], count = keys.length) {
    const named = keys.slice(0, CONFLICTS_NAMED).map(showKey);
    const rest = count > named.length ? ` and ${count - named.length} more` : '';
    super(`The target has another value or lease for ${named.join(', ')}${rest}. Give --overwrite to replace them.`);
  }
}

/** etcd's refusals name neither the side nor the remedy. Only the target is written to, so an alarm is the target's. */
export function withRemedy(cause: unknown, target: ClusterConnection, statePrefix: string): unknown {
  if (isRefusal(cause, /space exceeded/)) {
    return new PermanentError('The target is full. Raise its quota, disarm its alarm, and run this again', { cause });
  }
  if (isRefusal(cause, /corrupt cluster/)) {
    const remedy = 'If a cutover fenced it, run `etcdctl alarm disarm` there, and run this again';
    return new PermanentError(`The target has a CORRUPT alarm, and takes no writes. ${remedy}`, { cause });
  }
  const isReadOfTarget = cause instanceof PermanentError && cause.message.startsWith(`Cannot read ${target.name}`);
  if (!isRefusal(isReadOfTarget ? cause.cause : cause, /permission denied/)) return cause;
  const needed = `the copied keys and ${statePrefix}cdk-etcd-migrate/, which --state-prefix moves`;
  return new PermanentError(`The target's user must be able to read and write ${needed}`, { cause });
}
