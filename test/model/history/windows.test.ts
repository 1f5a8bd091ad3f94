import type { Moment } from '../../../lib/model/history/moment';
import { spentSegments } from '../../../lib/model/history/retention';
import { RevisionClock } from '../../../lib/model/history/revision-clock';
import { parseSegment, segmentStem } from '../../../lib/model/history/segments';
import { joinWindows, planReplay, windowOf } from '../../../lib/model/history/windows';
import { snapshot, START } from '../snapshots/examples';

// Revision N is written N seconds into 2027.
const timeOf = (revision: number) => new Date(START + revision * 1000).toISOString();
const taken = (revision: number, upTo = revision, clusterId = 'c1') =>
  snapshot(revision / 3600, { revision, clusterId, upTo: { revision: upTo, time: timeOf(upTo) } });
function segment(first: number, last: number, { clusterId = 'c1', suffix = '.log.zst.age' } = {}) {
  const span = { clusterId, first, last, firstAtMs: START + first * 1000, lastAtMs: START + last * 1000 };
  return parseSegment('p/', segmentStem('p/', span) + suffix)!;
}

const snapshots = [taken(60), taken(20, 23), taken(10)];
const log = [segment(11, 25), segment(24, 30), segment(31, 40), segment(41, 60, { suffix: '.gap' }), segment(61, 70)];
function plan(moment: Moment) {
  const { snapshot, segments, logEnd } = planReplay({ snapshots, log }, moment, START + 100_000);
  return [snapshot.manifest.revision, segments.map(({ last }) => last), logEnd?.revision];
}

test('windows join across snapshots and overlaps, and part at a gap', () => {
  const windows = joinWindows(snapshots.flatMap((each) => windowOf(each, log) ?? []));
  expect(windows.map(({ from, to }) => [from.revision, to.revision])).toEqual([
    [60, 70],
    [10, 40],
  ]);
});

test('a replay starts from the newest snapshot that cannot hold anything later', () => {
  expect(plan({ revision: 22 })).toEqual([10, [25], undefined]);
  expect(plan({ at: timeOf(22) })).toEqual([10, [25], undefined]);
  expect(plan({ revision: 23 })).toEqual([20, [25], undefined]);
  expect(plan({ at: timeOf(30.5) })).toEqual([20, [25, 30, 40], undefined]);
  expect(plan({ revision: 30 })).toEqual([20, [25, 30], undefined]);
  expect(plan({ revision: 60 })).toEqual([60, [], undefined]);
});

test('past the last segment, it says where the log ends', () => {
  expect(plan({ at: timeOf(80) })).toEqual([60, [70], 70]);
  expect(plan({ at: 'latest' })).toEqual([60, [70], 70]);
});

test.each([
  [{ revision: 9 }, /no snapshot from before/],
  [{ revision: 41 }, /does not go on from revision 40/],
  [{ revision: 71 }, /does not go on from revision 70/],
  [{ at: timeOf(50) }, /gap after revision 40.*covers revision 60 .* to revision 70 .*, and revision 10 /],
  [{ at: timeOf(101) }, /in the future/],
])('%j is refused', (moment, message) => {
  expect(() => plan(moment)).toThrow(message);
});

test('with no log, a time between two snapshots is refused, and not rounded down', () => {
  expect(() => planReplay({ snapshots, log: [] }, { at: timeOf(15) }, Infinity)).toThrow(
    /gap after revision 10.*No log/,
  );
});

test('a named snapshot whose log is gone does not pass for the latest', () => {
  const history = { snapshots, log: [], named: snapshots[2] };
  expect(() => planReplay(history, { at: 'latest' }, Infinity)).toThrow(/gap after revision 10/);
});

describe('the end of a history that a restore replaced', () => {
  // The next generation began at 80, and its snapshots from before 500 have been pruned.
  const after = (generation: number) =>
    snapshot(1, {
      generation,
      clusterId: `c${generation}`,
      seriesSince: timeOf(80),
      upTo: { revision: 1e9, time: timeOf(500) },
    });
  const at = (revision: number, later: number[], segments = log) =>
    planReplay({ snapshots: [...later.map(after), taken(60)], log: segments }, { at: timeOf(revision) }, Infinity);

  test('stands for the time until the restore, and no longer', () => {
    expect(at(75, [2]).logEnd).toMatchObject({ revision: 70 });
    expect(() => at(85, [2])).toThrow(/has been pruned/);
  });

  test('is not assumed where pruning may have taken it, or a whole generation', () => {
    expect(at(75, [2], []).logEnd).toMatchObject({ revision: 60 });
    expect(() => at(75, [3, 2], [])).toThrow(/has been pruned/);
    expect(() => at(75, [3])).toThrow(/has been pruned/);
  });
});

test("another cluster's segments never continue a snapshot", () => {
  expect(windowOf(taken(10), [segment(11, 20, { clusterId: 'c2' })])).toBeUndefined();
});

test('only objects with our very names are segments', () => {
  const { key } = segment(1, 2);
  const others = [`${key}.bak`, key.replace('p/', 'p/x/'), key.replace('p/', 'q/'), key.replace('0101T', '1301T')];
  expect(others.map((other) => parseSegment('p/', other))).toEqual(others.map(() => undefined));
});

test("the log is kept from its oldest anchor, and a stranger's is left alone", () => {
  const others = ['c2', 'c3', 'c4'].map((clusterId) => segment(1, 2, { clusterId }));
  const spent = (known?: Set<string>) =>
    spentSegments([...log, ...others], { anchors: [taken(60), taken(30)], own: new Set(['c1', 'c2']), known }).map(
      ({ clusterId, last }) => `${clusterId} ${last}`,
    );
  expect(spent(new Set(['c1', 'c2', 'c3']))).toEqual(['c1 25', 'c1 30', 'c2 2', 'c4 2']);
  expect(spent(undefined)).toEqual(['c1 25', 'c1 30', 'c2 2']);
});

test('a revision gets the time at which etcd was first seen past it, and is late if nobody looked before', () => {
  const clock = new RevisionClock();
  for (const [revision, atMs] of [
    [5, 0],
    [5, 25_000],
    [9, 50_000],
    [20, 90_000],
  ])
    clock.note(revision!, atMs!);
  expect([5, 6, 9, 10, 21].map((revision) => clock.stamp(revision, 99_000))).toEqual([
    { atMs: 0, wasSeenLate: true },
    { atMs: 50_000, wasSeenLate: false },
    { atMs: 50_000, wasSeenLate: false },
    { atMs: 90_000, wasSeenLate: true },
    { atMs: 99_000 },
  ]);
  expect([-1, 25_000, 50_000].map((atMs) => clock.revisionAt(atMs))).toEqual([0, 5, 9]);
});
