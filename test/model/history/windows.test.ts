import { spentSegments } from '../../../lib/model/history/retention';
import { describeHoles, holesIn, parseSegment } from '../../../lib/model/history/segments';
import { joinWindows, windowOf } from '../../../lib/model/history/windows';
import { HOUR, snapshot, START } from '../snapshots/examples';
import { log, segment, snapshots, taken } from './examples';

test('windows join across snapshots and overlaps, and part at a gap', () => {
  const windows = joinWindows(snapshots.flatMap((each) => windowOf(each, log) ?? []));
  expect(windows.map(({ from, to }) => [from.revision, to.revision])).toEqual([
    [60, 70],
    [10, 40],
  ]);
});

test("neither a roster nor another cluster's segments continue a snapshot", () => {
  const others = [segment(11, 20, { clusterId: 'c2' }), segment(11, 20, { kind: 'roster', accessVersion: 2 })];
  expect(windowOf(taken(10), others)).toBeUndefined();
});

test('only objects with our very names are segments', () => {
  const { key } = segment(1, 2);
  const others = [`${key}.bak`, key.replace('p/', 'p/x/'), key.replace('p/', 'q/'), key.replace('0101T', '1301T')];
  expect(others.map((other) => parseSegment('p/', other))).toEqual(others.map(() => undefined));
});

test("the log is kept from its oldest anchor, and a stranger's is left alone", () => {
  const others = ['c2', 'c3', 'c4'].map((clusterId) => segment(1, 2, { clusterId }));
  const anchors = [taken(60), taken(30)];
  const spent = (everyones?: typeof anchors) =>
    spentSegments([...log, ...others], { anchors, own: new Set(['c1', 'c2']), everyones }).map(
      ({ clusterId, last }) => `${clusterId} ${last}`,
    );
  expect(spent([...anchors, snapshot(25, { clusterId: 'c3' })])).toEqual(['c1 25', 'c1 30', 'c2 2', 'c4 2']);
  expect(spent(undefined)).toEqual(['c1 25', 'c1 30', 'c2 2']);
});

test('a log with no snapshot stays until another snapshot is a day newer, by both of its times', () => {
  const early = [segment(1, 2, { clusterId: 'c2' })];
  const spent = (...everyones: typeof snapshots) => spentSegments(early, { anchors: [], own: new Set(), everyones });
  const [copiedLate, postdated] = [
    snapshot(0, {}, { storedAtMs: START + 25 * HOUR }),
    snapshot(25, {}, { storedAtMs: START }),
  ];
  expect([spent(), spent(snapshot(23)), spent(copiedLate), spent(postdated)]).toEqual([[], [], [], []]);
  expect(spent(snapshot(1), snapshot(25))).toEqual(early);
});

test("a roster with an anchor's revision is kept, since an idle cluster's users may have changed after it", () => {
  const rosters = [29, 30].map((revision) => segment(revision, revision, { kind: 'roster', accessVersion: 2 }));
  expect(spentSegments(rosters, { anchors: [taken(30)], own: new Set(['c1']) })).toEqual([rosters[0]]);
});

test('a hole is what neither changes nor a gap account for, and pruning leaves none', () => {
  const without = (...lasts: number[]) => log.filter(({ last }) => !lasts.includes(last));
  expect([holesIn(log, 60), holesIn(without(25, 30), 60), holesIn([], 60)]).toEqual([[], [], []]);
  expect(describeHoles(holesIn(without(30, 60), 60))).toBe('the change log has lost revisions 26 to 30, 41 to 60');
  expect(holesIn(without(25), 10)).toEqual([{ first: 11, last: 23 }]);
});
