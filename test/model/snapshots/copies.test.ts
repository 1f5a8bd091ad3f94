import fc from 'fast-check';
import type { Segment } from '../../../lib/model/history/segments';
import { isLeftToTaker, logForCopy, snapshotsToCopy, stemInCopy } from '../../../lib/model/snapshots/copies';
import type { Snapshot } from '../../../lib/model/snapshots/manifest';
import { reasonsToKeep } from '../../../lib/model/snapshots/retention';
import { HOUR, snapshot, START } from './examples';

const keeping = (last: number, daily = 0) => ({ last, hourly: 0, daily, monthly: 0 });
const at = (hours: number, rest = {}) => snapshot(hours, { revision: 10 * hours }, rest);
const keysOf = (snapshots: Snapshot[]) => snapshots.map(({ key }) => key);

test('a copy gets what its own retention keeps, what is pinned, and a pin that came later', () => {
  const source = [at(50), at(49, { pinned: true }), at(30), at(25), at(3, { pinned: true }), at(2)];
  const copy = [at(49), at(25)];
  expect(keysOf(snapshotsToCopy({ source, copy }, keeping(1, 2)))).toEqual(['at-50', 'at-49', 'at-3']);
  expect(keysOf(snapshotsToCopy({ source, copy }))).toEqual(['at-50', 'at-49', 'at-30', 'at-3', 'at-2']);
});

test('nothing is copied again after the pruner has run there', () => {
  const hours = fc.uniqueArray(fc.integer({ min: 1, max: 200 }), { minLength: 1, maxLength: 40 });
  const count = fc.nat(4);
  const retentions = fc.record({ last: fc.integer({ min: 1, max: 4 }), hourly: count, daily: count, monthly: count });
  const holds = (taken: number[], retention: ReturnType<typeof keeping>) => {
    const source = taken.sort((a, b) => b - a).map((each) => at(each));
    // They all arrive at one time, long after they were taken.
    const copied = snapshotsToCopy({ source, copy: [] }, retention).map((each) => ({
      ...each,
      storedAtMs: START + 300 * HOUR,
    }));
    const copy = [...reasonsToKeep(copied, retention)].flatMap(([each, reasons]) => (reasons.length ? each : []));
    expect(copy[0]!.key).toBe(source[0]!.key);
    expect(snapshotsToCopy({ source, copy }, retention)).toEqual([]);
  };
  fc.assert(fc.property(hours, retentions, holds), { seed: 1, numRuns: 200 });
});

test("names keep their order when the source's series start again in another bucket", () => {
  const before = snapshot(1, { generation: 2, revision: 5 }, { series: 2 });
  const after = snapshot(2, { generation: 2, revision: 6 }, { series: 1 });
  expect(stemInCopy(after.manifest) > stemInCopy(before.manifest)).toBe(true);
});

test("the log is copied from the oldest snapshot that keeps it there, and never another cluster's", () => {
  const segment = (last: number, clusterId = 'c1'): Segment => ({
    ...{ key: `${clusterId}-${last}`, kind: 'changes', clusterId },
    ...{ first: last - 9, last, firstAtMs: 0, lastAtMs: 0 },
  });
  const log = [segment(20), segment(30), segment(40), segment(40, 'c2')];
  const snapshots = { source: [at(3), at(2), at(1)], copy: [] };
  expect(logForCopy(log, snapshots, keeping(2)).map(({ key }) => key)).toEqual(['c1-30', 'c1-40']);
  expect(logForCopy(log, snapshots).map(({ key }) => key)).toEqual(['c1-20', 'c1-30', 'c1-40']);
});

test('a snapshot is left to its taker for as long as its size needs, and for at most half an interval', () => {
  const isLeft = (minutes: number, manifest = {}, member = 'a-1') =>
    isLeftToTaker(snapshot(0, manifest), member, START + minutes * 60_000);
  const large = { fileBytes: 2e9, everySeconds: 1800 };
  expect([isLeft(0.5), isLeft(2), isLeft(-60), isLeft(0.5, {}, 'a-0')]).toEqual([true, false, false, false]);
  expect([isLeft(7, large), isLeft(8, large), isLeft(3, { ...large, everySeconds: 300 })]).toEqual([
    true,
    false,
    false,
  ]);
});
