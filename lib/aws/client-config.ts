export interface ClientConfig {
  readonly region?: string;
  readonly profile?: string;
  readonly customUserAgent: string;
  readonly maxAttempts: number;
  readonly requestHandler: { readonly connectionTimeout: number; readonly socketTimeout: number };
}

/** Tells cdk-etcd's calls from a person's own in CloudTrail. */
export const USER_AGENT = 'cdk-etcd';

/** The SDK has no timeouts of its own. These end a call that goes silent; `deadline` ends one that drags on. */
export function clientConfig(target: { region?: string; profile?: string } = {}): ClientConfig {
  const { region, profile } = target;
  const requestHandler = { connectionTimeout: 3_000, socketTimeout: 30_000 };
  return { region, profile, customUserAgent: USER_AGENT, maxAttempts: 3, requestHandler };
}

/** Options for one call, retries included. */
export function deadline(ms = 10_000): { abortSignal: AbortSignal } {
  return { abortSignal: AbortSignal.timeout(ms) };
}

export function hasErrorName(error: unknown, ...names: string[]): error is Error {
  return error instanceof Error && names.includes(error.name);
}
