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
