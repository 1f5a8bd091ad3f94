/** A refusal that AWS itself would give. */
export class AwsError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }
}

export function validationError(message: string): AwsError {
  return new AwsError('ValidationError', message);
}

/** Something AWS may well do, but the sandbox does not. Whoever catches one hands it to `Problems.note`. */
export class Unmodelled extends AwsError {
  constructor(readonly what: string) {
    super('Unmodelled', `The sandbox does not model ${what}`);
  }
}

export function messageOf(error: unknown): string {
  return String((error as Error | undefined)?.message ?? error);
}

/** What makes a run untrustworthy. It is kept because a client may retry or swallow the error it was given. */
export class Problems {
  readonly unmodelled: string[] = [];
  private readonly faults: string[] = [];

  note(error: unknown): void {
    if (error instanceof Unmodelled && !this.unmodelled.includes(error.what)) this.unmodelled.push(error.what);
  }

  /** For a failure of the sandbox itself, in work that nobody awaits. */
  fault(error: unknown): void {
    this.faults.push((error as Error | undefined)?.stack ?? messageOf(error));
  }

  throwIfAny(): void {
    const lines = [
      ...this.unmodelled.map((what) => `The sandbox does not model ${what}`),
      ...this.faults.map((fault) => `The sandbox itself failed: ${fault}`),
    ];
    if (lines.length > 0) throw new Error(lines.join('\n'));
  }
}

export function requireKnownKeys(owner: string, value: object | undefined, known: readonly string[]): void {
  const unknown = Object.keys(value ?? {}).filter((key) => !known.includes(key));
  if (unknown.length > 0) throw new Unmodelled(`${unknown.join(', ')} of ${owner}`);
}
