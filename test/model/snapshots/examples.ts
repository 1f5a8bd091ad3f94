import type { Manifest, Snapshot } from '../../../lib/model/snapshots/manifest';

export const HOUR = 3_600_000;
export const START = Date.parse('2027-01-01T00:00:00Z');

/** Taken, and stored, that many hours into 2027. */
export function snapshot(
  hours: number,
  manifest: Partial<Manifest> = {},
  rest: Partial<Omit<Snapshot, 'manifest'>> = {},
): Snapshot {
  const storedAtMs = START + Math.round(hours * HOUR);
  return {
    key: `at-${hours}`,
    series: 1,
    pinned: false,
    storedAtMs,
    ...rest,
    manifest: {
      format: 1,
      createdAt: new Date(storedAtMs).toISOString(),
      owner: 'main',
      clusterId: 'c1',
      generation: 1,
      revision: 100,
      etcdVersion: '3.5.30',
      member: 'a-0',
      encryptedTo: [],
      bytes: 1,
      sha256: '',
      ...manifest,
    },
  };
}
