import parse from 'semver/functions/parse';

/** The oldest safe patch of each supported minor, and what is wrong below it. */
const FLOORS: Readonly<Record<string, { patch: number; flaw: string }>> = {
  '3.4': { patch: 22, flaw: 'It has known data inconsistency bugs.' },
  '3.5': { patch: 6, flaw: 'It has known bugs that let members diverge.' },
  '3.6': { patch: 0, flaw: '' },
  '3.7': { patch: 0, flaw: '' },
};

const ALL_THREE = "Give all three numbers of a release, such as '3.6.14'.";

/** Returns the version as `3.5.9`, however it was spelled, or throws with the fix if cdk-etcd does not run it. */
export function supportedVersion(text: string): string {
  const version = parse(text.trim().toLowerCase());
  if (!version || version.prerelease.length > 0 || version.build.length > 0) throw new Error(ALL_THREE);
  const minor = `${version.major}.${version.minor}`;
  const floor = FLOORS[minor];
  if (!floor) {
    throw new Error("Use 3.4.22 or later, up to 3.7, such as '3.6.14'.");
  }
  if (version.patch < floor.patch) {
    throw new Error(`${floor.flaw} Use ${minor}.${floor.patch} or later.`);
  }
  return version.version;
}

/** Any release as `3.5.9`, also from the first line of `etcd --version` or an image's tag such as `etcd:3.5.9-0`. */
export function releaseOf(text: string): string {
  const [, numbers = ''] = /^(?:etcd version: *|\S*etcd:)?(\S*?)(?:-\d+)?$/.exec(text.trim().toLowerCase()) ?? [];
  const version = parse(numbers);
  if (!version || version.prerelease.length > 0) throw new Error(ALL_THREE);
  return version.version;
}

/** What is wrong with a release that is below its minor's oldest safe patch. */
export function knownFlaw(version: string): { readonly flaw: string; readonly fixedIn: string } | undefined {
  const minor = `3.${minorOf(version)}`;
  const floor = FLOORS[minor];
  return floor && patchOf(version) < floor.patch ? { flaw: floor.flaw, fixedIn: `${minor}.${floor.patch}` } : undefined;
}

/** Why no cluster may begin on this release or move to it. One that runs it goes on, so that it can be deployed to. */
export function whyShunned(version: string): { readonly reason: string; readonly fix: string } | undefined {
  if (minorOf(version) !== 6 || patchOf(version) >= 6) return undefined;
  return {
    reason: `etcd ${version} has known bugs in defragmenting, in recovering, or in restarting after members have changed.`,
    fix: 'Use 3.6.6 or later.',
  };
}

/** Whether cdk-etcd runs this release. */
export function isSupported(version: string): boolean {
  return version.startsWith('3.') && `3.${minorOf(version)}` in FLOORS && !knownFlaw(version);
}

/** The middle number: 5 for 3.5.9. */
export function minorOf(version: string): number {
  return Number(version.split('.')[1]);
}

/** The last number: 9 for 3.5.9. */
export function patchOf(version: string): number {
  return parseInt(version.split('.')[2] ?? '', 10);
}
