/** What `cdk-etcd doctor` saw of a cluster. A fact that could not be had is absent, and `unchecked` says why. */
export interface Examination {
  readonly now: number;
  readonly endpoints: readonly string[];
  readonly members: readonly ExaminedMember[];
  /** Given endpoints that are not one of `members`, and why. */
  readonly strays: readonly Stray[];
  readonly certificates: readonly ServedCertificate[];
  readonly alarms: readonly { readonly memberId: string; readonly kind: string }[];
  readonly unchecked: readonly string[];
}

export interface Stray {
  readonly url: string;
  readonly problem: string;
  readonly isRefused?: boolean;
  readonly clusterId?: string;
}

export interface ExaminedMember {
  readonly id: string;
  readonly name: string;
  readonly peerUrls: readonly string[];
  readonly clientUrls: readonly string[];
  readonly isLearner: boolean;
  /** Where it answered, or else why it did not. It has neither if it was not dialled. */
  readonly url?: string;
  readonly problem?: string;
  /** It is alive, and the problem is with a certificate. */
  readonly isRefused?: boolean;
  readonly version?: string;
  readonly databaseBytes?: number;
  readonly quotaBytes?: number;
  readonly quorumProblem?: string;
  /** Its revision after a quorum read, and the highest that any member had shown before that read. */
  readonly revisions?: { readonly own: number; readonly expected: number };
  readonly keyspace?: { readonly hash: number; readonly compactRevision: number };
}

export interface ServedCertificate {
  readonly url: string;
  readonly names: string;
  readonly expiresAt: number;
  /** The hosts that it should be valid for, and is not. */
  readonly lacks: readonly string[];
}

/**
 * Whether a URL means "this machine" to whoever dials it. All of 127/8 does. But endpoints such as 127.0.0.2 show a
 * cluster laid out on the operator's own machine, and there such addresses are the members' real ones.
 */
export function isLoopback(url: string, endpoints: readonly string[]): boolean {
  if (!URL.canParse(url) || url.startsWith('unix')) return true;
  if (isLocalAlias(url)) return !endpoints.some(isLocalAlias);
  return /^((.*\.)?localhost(\.localdomain)?\.?|127\.0\.0\.1|0\.0\.0\.0|\[::(1|ffff:7f..:.*)?\])$/.test(
    new URL(url).hostname,
  );
}

function isLocalAlias(url: string): boolean {
  return /^127(?!\.0\.0\.1$)(\.\d+){3}$/.test(new URL(url).hostname);
}
