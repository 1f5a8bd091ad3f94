import type { Moment } from '../../../lib/model/history/moment';
import { ReplayPlan, type History, type StampedRevision } from '../../../lib/model/history/replay-plan';
import type { Segment } from '../../../lib/model/history/segments';
import { log, msOf, segment, snapshots, taken, timeOf } from './examples';

type Lateness = Pick<StampedRevision, 'wasSeenLate' | 'notBeforeMs'>;

/** A segment whose name has one time has that for every revision. */
function plan(moment: Moment, history: Partial<History> = {}, lateness: Lateness = {}) {
  const made = new ReplayPlan({ snapshots, log, ...history }, moment, msOf(100));
  const stampsOf = ({ first, last, firstAtMs, lastAtMs }: Segment) =>
    Array.from({ length: last - first + 1 }, (_, index) => first + index).map((revision) =>
      firstAtMs === lastAtMs ? { revision, atMs: lastAtMs, ...lateness } : { revision, atMs: msOf(revision) },
    );
  const revision = made.place(made.segmentsToPlaceBy().flatMap(stampsOf));
  return [made.snapshot.manifest.revision, made.segmentsUpTo(revision).map(({ last }) => last), revision];
}

test('a replay starts from the newest snapshot that cannot hold anything later', () => {
  expect(plan({ revision: 22 })).toEqual([10, [25], 22]);
  expect(plan({ at: timeOf(22) })).toEqual([10, [25], 22]);
  expect(plan({ revision: 23 })).toEqual([20, [25], 23]);
  expect(plan({ at: timeOf(30.5) })).toEqual([20, [25, 30], 30]);
  expect(plan({ revision: 60 })).toEqual([60, [], 60]);
  expect(plan({ at: 'latest' })).toEqual([60, [70], 70]);
});

test('both ends of a window can be given as they are listed', () => {
  expect([plan({ at: timeOf(60) })[2], plan({ at: timeOf(70) })[2], plan({ at: timeOf(40) })[2]]).toEqual([60, 70, 40]);
});

test.each([
  [{ revision: 9 }, /no snapshot from before/],
  [{ revision: 41 }, /does not go on from revision 40/],
  [{ revision: 71 }, /does not go on from revision 70/],
  [{ at: timeOf(40.5) }, /gap after revision 40.*covers revision 60 .* to revision 70 .*, and revision 10 /],
  [{ at: timeOf(50) }, /does not go on from revision 40/],
  [{ at: timeOf(80) }, /nothing shows that no write followed. For that end, give revision 70/],
  [{ at: timeOf(101) }, /in the future/],
])('%j is refused', (moment, message) => {
  expect(() => plan(moment)).toThrow(message);
});

test('with no log, a time between two snapshots is refused, and not rounded down', () => {
  expect(() => plan({ at: timeOf(15) }, { log: [] })).toThrow(/gap after revision 10.*No log/);
});

test('a named snapshot whose log is gone does not pass for the latest', () => {
  expect(() => plan({ at: 'latest' }, { log: [], named: snapshots[2] })).toThrow(/gap after revision 10/);
});

describe('a shipper that was frozen from revision 62, and thawed at 90', () => {
  const [before, thawed] = [segment(61, 62), segment(63, 66, { at: 90 })];
  const late = { wasSeenLate: true, notBeforeMs: msOf(62.5) };

  test.each([late, {}])("gives way to a stand-in's earlier times, whether it marks its own as %j", (lateness) => {
    expect(plan({ at: timeOf(68) }, { log: [before, thawed, segment(63, 70)] }, lateness)[2]).toBe(68);
  });

  test('leaves the freeze in doubt if nobody stood in, but not the time before it', () => {
    const at = (revision: number) => plan({ at: timeOf(revision) }, { log: [before, thawed] }, late)[2];
    expect(at(62.5)).toBe(62);
    expect(() => at(65)).toThrow('no agent saw when revision 63 was written');
  });
});

describe('a time after the last write', () => {
  const at80 = (history: Partial<History>) => plan({ at: timeOf(80) }, history)[2];
  const later = (revision: number, more = {}) => [
    taken(85, { revision, upTo: { revision, time: timeOf(85) }, ...more }),
    ...snapshots,
  ];
  const lastLook = (at: number) => [...log, segment(70, 70, { kind: 'roster', at, accessVersion: 2 })];

  test('is restored if a later snapshot or look found the same revision', () => {
    expect([at80({ snapshots: later(70) }), at80({ log: lastLook(80) })]).toEqual([70, 70]);
  });

  test('is refused if that was earlier, had no quorum, or found more', () => {
    expect(() => at80({ log: lastLook(79) })).toThrow('nothing shows');
    expect(() => at80({ snapshots: later(70, { withoutQuorum: true }) })).toThrow('nothing shows');
    expect(() => at80({ snapshots: later(71) })).toThrow('gap after revision 70');
  });
});

test.each([{ log: [...log, segment(60, 60, { kind: 'replaced' })] }, { currentClusterId: 'c2' }])(
  'a history that a restore replaced is the latest only for whoever names its snapshot',
  (history) => {
    expect(() => plan({ at: 'latest' }, history)).toThrow('no snapshot since it was last restored');
    expect(plan({ at: 'latest' }, { ...history, named: snapshots[0] })[2]).toBe(70);
    expect(plan({ at: timeOf(65) }, history)[2]).toBe(65);
  },
);
