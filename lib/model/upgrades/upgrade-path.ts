import { messageOf } from '../errors';
import { chooseRelease, type ReleaseChoice } from './releases';
import { isSupported, knownFlaw, minorOf, patchOf, releaseOf, supportedVersion, whyShunned } from './version';

export { canBumpRevision, restoreToolFor } from './releases';

export const HOP_KINDS = ['patch', 'minor', 'downgrade'] as const;
export const HOP_NEEDS = ['v3-data', 'auth-off', 'no-v2-keys', 'raft-snapshot', 'downgrade-api'] as const;
export type HopNeed = (typeof HOP_NEEDS)[number];

export const NEED_TEXTS: Readonly<Record<HopNeed, string>> = {
  'v3-data': 'at least one key written through the v3 API',
  'auth-off': 'auth switched off',
  'no-v2-keys': 'no v2 keys left',
  'raft-snapshot': 'a fresh raft snapshot on every member',
  'downgrade-api': "the downgrade enabled through etcd's API",
};

/** Every member restarts on `version`, one at a time. */
export interface Hop {
  readonly version: string;
  readonly kind: (typeof HOP_KINDS)[number];
  /** What must be done or checked before the first member restarts. */
  readonly needs: readonly HopNeed[];
}

export interface UpgradeOptions extends ReleaseChoice {
  /** Leave it out if unknown: the hop that cares lists `auth-off` among its needs. */
  readonly authEnabled?: boolean;
  readonly allowDowngrade?: boolean;
}

export interface UpgradePlan {
  readonly ok: true;
  readonly from: string;
  readonly to: string;
  /** Empty when there is nothing to do. Otherwise the last is `to`. */
  readonly hops: readonly Hop[];
  /**
   * The version of the first hop that changes the minor. Once the last member starts on it, putting the old binary back
   * no longer undoes the change.
   */
  readonly pointOfNoReturn?: string;
  readonly warnings: readonly string[];
}

export interface UpgradeRefusal {
  readonly ok: false;
  readonly code: 'bad-version' | 'missing-release' | 'auth-enabled' | 'downgrade-not-allowed' | 'downgrade-impossible';
  readonly reason: string;
  readonly fix: string;
}

/** The oldest patch of a minor that may share a cluster with the next minor, from etcd's upgrade guides. */
const BRIDGE_PATCHES: Readonly<Record<number, number>> = { 4: 22, 5: 32, 6: 11 };
/** The last release of each minor that cdk-etcd does not run. */
const FINAL_RELEASES: Readonly<Record<number, string>> = { 1: '3.1.20', 2: '3.2.32', 3: '3.3.27' };
const NEEDS_BEFORE: Readonly<Record<number, readonly HopNeed[]>> = {
  2: ['v3-data'],
  5: ['auth-off'],
  // The check reads the raft log too, where 3.4 has left a v2 read for each request to /health.
  6: ['no-v2-keys', 'raft-snapshot'],
  7: ['raft-snapshot'],
};
const NEWEST_MINOR = 7;
/** 3.5 has the downgrade API too, but it does not take a cluster to 3.4. */
const OLDEST_DOWNGRADE_TARGET = 5;

/** The fewest safe hops from any etcd 3 to a release that cdk-etcd runs. `to` itself is taken to be available. */
export function planUpgrade(
  fromText: string,
  toText: string,
  options: UpgradeOptions = {},
): UpgradePlan | UpgradeRefusal {
  const from = readVersion(fromText, 'start from', knownRelease);
  if (typeof from !== 'string') return from;
  const to = readVersion(toText, 'go to', (text) => supportedVersion(releaseOf(text)));
  if (typeof to !== 'string') return to;

  const stops = refuseOutright(from, to, options) ?? stopsBetween(from, to, options);
  if (!Array.isArray(stops)) return stops;
  const hops = stops.map((version, index) => hop(stops[index - 1] ?? from, version));
  const pointOfNoReturn = hops.find(({ kind }) => kind !== 'patch')?.version;
  return { ok: true, from, to, hops, ...(pointOfNoReturn && { pointOfNoReturn }), warnings: warnings(from, stops) };
}

/** Whether the refusal is of a lower minor, to which a restore is another way. */
export function refusesDowngrade({ code }: UpgradeRefusal): boolean {
  return code === 'downgrade-not-allowed' || code === 'downgrade-impossible';
}

function refusal(code: UpgradeRefusal['code'], reason: string, fix: string): UpgradeRefusal {
  return { ok: false, code, reason, fix };
}

function readVersion(text: string, role: string, read: (text: string) => string): string | UpgradeRefusal {
  try {
    return read(text);
  } catch (error) {
    return refusal('bad-version', `Cannot ${role} etcd '${text.trim()}'.`, messageOf(error));
  }
}

function knownRelease(text: string): string {
  const version = releaseOf(text);
  if (!version.startsWith('3.') || minorOf(version) > NEWEST_MINOR) {
    throw new Error(`Paths are known from 3.0 to 3.${NEWEST_MINOR}.`);
  }
  return version;
}

function refuseOutright(from: string, to: string, options: UpgradeOptions): UpgradeRefusal | undefined {
  const shunned = from === to ? undefined : whyShunned(to);
  if (shunned) return refusal('bad-version', shunned.reason, shunned.fix);
  const [first, last] = [minorOf(from), minorOf(to)];
  if (last < first && last < OLDEST_DOWNGRADE_TARGET) {
    return refusal(
      'downgrade-impossible',
      `A running cluster cannot be downgraded from ${from} to ${to}: etcd's downgrade API reaches no lower than 3.5.`,
      `Keep version ${from}, or restore a snapshot that was taken on 3.${last}.`,
    );
  }
  if (last < first && !options.allowDowngrade) {
    return refusal(
      'downgrade-not-allowed',
      `Going from ${from} to ${to} is a downgrade.`,
      `Keep version ${from}, or opt in with allowDowngrade.`,
    );
  }
  if (options.authEnabled && first < 5 && last >= 5) {
    return refusal(
      'auth-enabled',
      'etcd cannot roll from 3.4 to 3.5 with auth on, because 3.5 logs changes to users in another format.',
      "Run 'etcdctl auth disable', upgrade, then run 'etcdctl auth enable'. Users and roles are kept.",
    );
  }
  return undefined;
}

function isBridge(version: string): boolean {
  return patchOf(version) >= (BRIDGE_PATCHES[minorOf(version)] ?? 0);
}

/** Members of two minors run side by side during a hop, in either direction, so the lower must be a bridge release. */
function stopsBetween(from: string, to: string, choice: ReleaseChoice): string[] | UpgradeRefusal {
  const [lower, upper] = minorOf(to) < minorOf(from) ? [to, from] : [from, to];
  const bridges: string[] = [];
  for (let minor = minorOf(lower); minor < minorOf(upper); minor++) {
    if (minor === minorOf(lower) && isBridge(lower)) continue;
    const bridge = FINAL_RELEASES[minor] ?? chooseRelease(minor, isBridge, choice);
    if (!bridge) {
      const oldest = `3.${minor}.${BRIDGE_PATCHES[minor]}`;
      return refusal(
        'missing-release',
        `The way from ${from} to ${to} leads through ${oldest} or a later 3.${minor}, and none is available.`,
        `Supply such a release, or deploy it first.`,
      );
    }
    bridges.push(bridge);
  }
  if (lower !== from) bridges.reverse();
  return from === to ? [] : [...bridges, to];
}

function hop(previous: string, version: string): Hop {
  const change = minorOf(version) - minorOf(previous);
  if (change === 0) return { version, kind: 'patch', needs: [] };
  if (change < 0) return { version, kind: 'downgrade', needs: ['downgrade-api'] };
  return { version, kind: 'minor', needs: NEEDS_BEFORE[minorOf(version)] ?? [] };
}

function warnings(from: string, stops: readonly string[]): string[] {
  if (isSupported(from)) return [];
  const flaw = knownFlaw(from)?.flaw;
  return [
    `cdk-etcd does not run ${from}. Take the hops up to ${stops.find(isSupported)} with the tools that run the cluster now, or bring a snapshot of it into a new cluster.`,
    ...(flaw ? [`${from} is unsafe. ${flaw} First compare the members' data, with 'cdk-etcd doctor'.`] : []),
  ];
}
