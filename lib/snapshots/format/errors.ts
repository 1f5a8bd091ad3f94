export type FileProblem = 'empty' | 'not-a-snapshot' | 'no-digest' | 'cut-short' | 'damaged' | 'too-large';

/** The bytes themselves are wrong, so reading them again will not help. The message reads on from a file's name. */
export class BadFileError extends Error {
  constructor(
    readonly problem: FileProblem,
    message: string,
  ) {
    super(message);
  }
}

export function cutShort(detail: string): BadFileError {
  return new BadFileError('cut-short', `it is cut short: ${detail}`);
}

export function damaged(detail: string): BadFileError {
  return new BadFileError('damaged', `it is damaged: ${detail}`);
}

export function notASnapshot(what: string): BadFileError {
  return new BadFileError('not-a-snapshot', `it is not an etcd snapshot: ${what}`);
}

/** The most that a file may unpack to. etcd's quota goes to 100 GiB. */
export const MAX_PLAIN_BYTES = 256 * 2 ** 30;

export function tooLarge(limitBytes: number): BadFileError {
  const limit = limitBytes % 2 ** 30 === 0 ? `${limitBytes / 2 ** 30} GiB` : `${limitBytes} bytes`;
  return new BadFileError('too-large', `it is too large: it unpacks to more than the limit of ${limit}`);
}

/** None of the identities opens the file. */
export class WrongKeyError extends Error {
  constructor(
    /** The arguments of each stanza in the age header. The first is the stanza's type, such as `X25519`. */
    readonly stanzas: readonly (readonly string[])[],
    /** The message of each identity that threw. */
    readonly failures: readonly string[],
  ) {
    super(['it is encrypted, and no key that was given opens it', ...failures].join('; '));
  }
}
