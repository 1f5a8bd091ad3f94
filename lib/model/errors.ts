/** A failure that trying again cannot cure. */
export class PermanentError extends Error {}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // Node's network errors keep the useful part in `code` or `cause`.
  const own = error.message || ('code' in error ? String(error.code) : error.name);
  const cause = error.cause === undefined ? '' : messageOf(error.cause);
  if (own.includes(cause)) return own;
  return cause.startsWith(own) ? cause : `${own}: ${cause}`;
}

/** An error as a plain value. */
export interface Failure {
  readonly reason: string;
  readonly isPermanent: boolean;
}

export function failureOf(error: unknown): Failure {
  return { reason: messageOf(error), isPermanent: error instanceof PermanentError };
}
