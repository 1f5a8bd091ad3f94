import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { idleUntil } from '../../../lib/model/history/idle';
import { jsonDiff } from '../../../lib/model/history/json-diff';
import { parseTimeFrom } from '../../../lib/model/history/moment';
import { ReplayPlan } from '../../../lib/model/history/replay-plan';
import { readingFor, stretchesIn, type Period } from '../../../lib/model/history/stretch';
import { forecast, prefixAt } from '../../../lib/model/history/usage';
import { objectIn } from '../../../lib/model/kubernetes/object';
import { printable, printableJson } from '../../../lib/model/printable';
import { record, reports, spec, status } from '../examples';
import { log, msOf, segment, snapshots, taken, timeOf } from './examples';

test.each([
  ['10m ago', 600],
  [' 10 Minutes AGO ', 600],
  ['1h30m ago', 5400],
  ['2d ago', 172_800],
])('%j is %d s before now', (typed, seconds) => {
  expect(parseTimeFrom(msOf(0), typed)).toBe(new Date(msOf(0) - 1000 * seconds).toISOString());
});

test.each(['10m', 'ago', '10 ago', '-5m ago', '3 fortnights ago', '99999999d ago'])('%j is refused', (typed) => {
  expect(() => parseTimeFrom(msOf(0), typed)).toThrow(/10m ago|no such time/);
});

describe('the part of a log for a period', () => {
  const period = (since: number, until: number) => ({ sinceMs: msOf(since), untilMs: msOf(until) });
  const changesOf = (asked: Period, listed: typeof log, own: typeof snapshots, now = 100) =>
    readingFor(asked, listed, own, msOf(now));
  const spans = (found: { first: number; last: number }[]) => found.map(({ first, last }) => `${first}-${last}`);

  test("lies between the snapshots around it, for each of the location's clusters", () => {
    expect(stretchesIn(period(25, 35), [taken(900, { clusterId: 'c2' }), ...snapshots])).toEqual([
      { clusterId: 'c1', first: 20, last: 60 },
      { clusterId: 'c2', first: 0, last: 900 },
    ]);
  });

  test('includes a segment that only overlaps, and those after it up to the next snapshot', () => {
    expect(spans(changesOf(period(27, 29), log, snapshots).segments)).toEqual(['11-25', '24-30', '31-40']);
  });

  test('names a gap or a lost segment that may be in it, and no other', () => {
    const lossy = [segment(11, 20), segment(31, 40), segment(41, 60, { kind: 'gap' }), segment(61, 70)];

    expect(spans(changesOf({}, lossy, snapshots).missing)).toEqual(['21-30', '41-60']);
    expect(spans(changesOf(period(45, 50), lossy, snapshots).missing)).toEqual(['41-60']);
    expect(changesOf(period(32, 38), lossy, snapshots).missing).toEqual([]);
    expect(spans(changesOf({}, [segment(11, 15)], snapshots).missing)).toEqual(['16-60']);
  });

  test('misses nothing that is older than the log, unless asked for, or that is on its way to it', () => {
    expect(changesOf({}, [segment(61, 70)], snapshots).missing).toEqual([]);
    expect(spans(changesOf(period(15, 70), [segment(61, 70)], snapshots).missing)).toEqual(['11-60']);
    expect(changesOf({}, [segment(11, 59)], snapshots, 61).missing).toEqual([]);
  });
});

describe('a time after the last write', () => {
  const place = (revision: number, ageSeconds: number, currentClusterId = 'c1') => {
    const said = status(0, { etcd: { ...status(0).etcd!, revision } });
    const idle = idleUntil(
      { members: spec().members, record: record(), reports: reports([said, ageSeconds]) },
      msOf(100),
    );
    return new ReplayPlan(
      { snapshots, log, idle, currentClusterId, isForReading: true },
      { at: timeOf(95) },
      msOf(100),
    ).place([]);
  };

  test('is read if a member has since reported the same revision', () => expect(place(70, 5)).toBe(70));

  test.each([
    [71, 5, 'c1'],
    [70, 45, 'c1'],
    [70, 5, 'c2'],
  ])('is refused with a report of revision %d, %d s old, from %s', (...given) => {
    expect(() => place(...given)).toThrow(/^Cannot read .* nothing shows that no write followed/);
  });
});

test.each([
  [2, '/registry/pods/shop/api', '/registry/pods/'],
  [2, '/registry/example.com/widgets/shop/a', '/registry/example.com/widgets/'],
  [3, '/registry/services/specs/shop/a', '/registry/services/specs/shop/'],
  [1, '/registry/example.com/widgets/shop/a', '/registry/'],
  [3, '/registry/minions/node-1', '/registry/minions/'],
  [2, 'app/users/7/name', 'app/users/'],
  [2, 'lonely', ''],
])('at depth %d, %s counts under %j', (depth, key, prefix) => expect(prefixAt(depth, key)).toBe(prefix));

test('the quota is reached at the rate since the period began, and never by a file that shrinks', () => {
  const sizes = [900, 800, 500, 0].map((bytes, index) => ({ bytes, atMs: (10 - index) * 100_000 }));

  expect(forecast(sizes, 850_000, 1100)).toEqual({ bytesPerSecond: 2, fullAtMs: 1_100_000 });
  expect(forecast([{ bytes: 1, atMs: 1e6 }, ...sizes.slice(1)], 950_000, 1100)?.fullAtMs).toBeUndefined();
  expect(forecast(sizes.slice(0, 1), 0, 1100)).toBeUndefined();
});

test.each(
  [
    ['{"a":[1,2]}', '{"a":[1]}', [{ path: '.a[1]', before: 2 }]],
    [
      '{}',
      '{"constructor":1,"__proto__":2}',
      [
        { path: '.constructor', after: 1 },
        { path: '.__proto__', after: 2 },
      ],
    ],
    ['[1]', '[2]', [{ path: '.[0]', before: 1, after: 2 }]],
    ['{"a":1}', '{ "a": 1 }', undefined],
    ['{"a":9007199254740993,"b":1}', '{"a":9007199254740992,"b":2}', undefined],
    ['1', '2', undefined],
    ['['.repeat(1e5) + ']'.repeat(1e5), '[]', undefined],
  ].map((each, index) => [index, ...each] as const),
)('JSON is compared as JSON, or else left to be shown whole (%d)', (_, before, after, changes) => {
  expect(jsonDiff(Buffer.from(before as string), Buffer.from(after as string))).toEqual(changes);
});

describe('any bytes', () => {
  const anyBytes = fc.oneof(fc.uint8Array(), fc.string({ unit: 'binary' })).map((each) => Buffer.from(each));

  test('are shown with no control character, and bash reads what is quoted as the same', () => {
    const samples = [...fc.sample(anyBytes, { seed: 17, numRuns: 300 }), Buffer.from("$'a'"), Buffer.from("'\\\n")].map(
      (bytes) => Buffer.from(bytes.filter(Boolean)),
    );
    const quoted = samples.filter((bytes) => printable(bytes) !== bytes.toString());
    const script = `printf '%s\\0' ${quoted.map((bytes) => printable(bytes)).join(' ')}`;

    expect(samples.map((bytes) => printable(bytes)).join('')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    expect(execFileSync('bash', ['-c', script])).toEqual(
      Buffer.concat(quoted.flatMap((bytes) => [bytes, Buffer.of(0)])),
    );
  });

  test('stay the same JSON', () => {
    const isSame = (text: string) => JSON.parse(printableJson(JSON.stringify(text))) === text;
    fc.assert(fc.property(fc.string({ unit: 'binary' }), isSame), { seed: 17 });
    expect(printableJson('"\u009b\u{e0001}ü"')).toBe('"\\u009b\\udb40\\udc01ü"');
  });

  test("are no Kubernetes object, though they start as one's do", () => {
    fc.assert(
      fc.property(anyBytes, (bytes) => objectIn(Buffer.concat([Buffer.from('k8s\0'), bytes])) === undefined),
      { seed: 17 },
    );
  });
});
