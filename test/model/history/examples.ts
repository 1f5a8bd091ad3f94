import { parseSegment, segmentName, type SegmentKind } from '../../../lib/model/history/segments';
import type { Manifest } from '../../../lib/model/snapshots/manifest';
import { snapshot, START } from '../snapshots/examples';

// Unless a test says otherwise, revision N is written N times ten seconds into 2027.
export const msOf = (revision: number) => START + revision * 10_000;
export const timeOf = (revision: number) => new Date(msOf(revision)).toISOString();

export const taken = (revision: number, more: Partial<Manifest> = {}) =>
  snapshot(revision / 360, { revision, upTo: { revision, time: timeOf(revision) }, ...more });

export function segment(
  first: number,
  last: number,
  more: { kind?: SegmentKind; clusterId?: string; at?: number; accessVersion?: number } = {},
) {
  const { kind = 'changes', clusterId = 'c1', at, accessVersion } = more;
  const span = { clusterId, first, last, firstAtMs: msOf(at ?? first), lastAtMs: msOf(at ?? last) };
  const suffix = kind === 'changes' || kind === 'roster' ? '.zst.age' : '';
  return parseSegment('p/', segmentName('p/', { ...span, kind, accessVersion }) + suffix)!;
}

export const snapshots = [taken(60), taken(20, { upTo: { revision: 23, time: timeOf(23) } }), taken(10)];
export const log = [
  segment(11, 25),
  segment(24, 30),
  segment(31, 40),
  segment(41, 60, { kind: 'gap' }),
  segment(61, 70),
];
