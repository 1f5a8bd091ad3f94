import parse from 'semver/functions/parse';

/** The oldest safe patch of each supported minor, and what is wrong below it. */
const FLOORS: Readonly<Record<string, { patch: number; flaw: string }>> = {
  '3.4': { patch: 22, flaw: 'It has known data inconsistency bugs.' },
  '3.5': { patch: 6, flaw: 'It has known bugs that let members diverge.' },
  '3.6': { patch: 0, flaw: '' },
  '3.7': { patch: 0, flaw: '' },
};

/** Returns the version as `3.5.9`, however it was spelled, or throws with the fix if cdk-etcd does not run it. */
export function supportedVersion(text: string): string {
  const version = parse(text.trim().toLowerCase());
  if (!version || version.prerelease.length > 0 || version.build.length > 0) {
    throw new Error("Give all three numbers of a release, such as '3.6.14'.");
  }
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

/** The middle number: 5 for 3.5.9. */
export function minorOf(version: string): number {
  return Number(version.split('.')[1]);
}
