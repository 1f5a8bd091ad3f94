import fc from 'fast-check';
import type { Snapshot } from '../../../lib/model/snapshots/manifest';
import { DEFAULT_RETENTION } from '../../../lib/model/snapshots/prune-job';
import { isAbandoned, reasonsToKeep } from '../../../lib/model/snapshots/retention';
import { HOUR, snapshot, START } from './examples';

const ONLY_ONE = { last: 1, hourly: 0, daily: 0, monthly: 0 };
const kept = (snapshots: Snapshot[], retention = ONLY_ONE) =>
  [...reasonsToKeep(snapshots, retention)].filter(([, reasons]) => reasons.length > 0).map(([each]) => each);
const keys = (snapshots: Snapshot[]) => snapshots.map(({ key }) => key);
const takenAt = (...hours: number[]) => hours.map((each) => snapshot(each));

test('each tier keeps the first snapshot of its latest periods, and skips empty ones', () => {
  const snapshots = takenAt(800.5, 800.2, 800, 790.5, 790.1, 750, 30, 25, 2, 1);
  const reasons = reasonsToKeep(snapshots, { last: 1, hourly: 2, daily: 3, monthly: 2 });
  expect([...reasons].map(([{ key }, why]) => `${key} ${why.join()}`.trim())).toEqual([
    'at-800.5 last',
    'at-800.2',
    'at-800 hourly,daily',
    'at-790.5',
    'at-790.1 hourly,daily',
    'at-750 daily,monthly',
    'at-30',
    'at-25',
    'at-2',
    'at-1 monthly',
  ]);
});

test('pins, other clusters and the last state before a restore stay', () => {
  const restored = [6, 5].map((hours) => snapshot(hours, { generation: 2, clusterId: 'c2' }, { series: 3 }));
  const other = [8, 7].map((hours) => snapshot(hours, { owner: 'other' }, { series: 2 }));
  const before = [snapshot(3), snapshot(2), snapshot(1, {}, { pinned: true })];
  expect(keys(kept([...restored, ...other, ...before]))).toEqual(['at-6', 'at-8', 'at-3', 'at-1']);
});

test('a rebuilt etcd with the same cluster id never pushes out its forerunner', () => {
  const alone = (hours: number, series: number) => snapshot(hours, { owner: undefined, generation: 0 }, { series });
  expect(keys(kept([alone(4, 2), alone(3, 2), alone(2, 1), alone(1, 1)]))).toEqual(['at-4', 'at-2']);
});

test('a copy of the location, all stored at once, keeps its tiers', () => {
  const copies = [72, 48, 24, 0].map((hours) => snapshot(hours, {}, { storedAtMs: START + 999 * HOUR }));
  expect(keys(kept(copies, { ...ONLY_ONE, daily: 3 }))).toEqual(expect.arrayContaining(['at-72', 'at-48', 'at-24']));
});

test('no flood of forged manifests displaces what a tier keeps', () => {
  const history = takenAt(...Array.from({ length: 240 }, (_, index) => (240 - index) / 2));
  const retention = { last: 3, hourly: 6, daily: 4, monthly: 2 };
  const inTiers = [...reasonsToKeep(history, retention)].filter(([, why]) => why.some((each) => each !== 'last'));
  expect(inTiers.length).toBeGreaterThan(8);
  const forgery = fc.record({ hours: fc.integer({ min: -20_000, max: 20_000 }), series: fc.nat(9) });
  fc.assert(
    fc.property(fc.array(forgery, { minLength: 20, maxLength: 60 }), (claims) => {
      const forged = claims.map(({ hours, series }) =>
        snapshot(hours, {}, { series, storedAtMs: START + 120.5 * HOUR }),
      );
      const survivors = new Set(kept([...forged, ...history], retention));
      return inTiers.every(([each]) => survivors.has(each));
    }),
    { seed: 4, numRuns: 30 },
  );
});

test('pruning after every snapshot leaves what pruning once would', () => {
  const count = fc.nat(4);
  const retentions = fc.record({ last: fc.integer({ min: 1, max: 3 }), hourly: count, daily: count, monthly: count });
  const gaps = fc.array(fc.constantFrom(0.25, 1, 7, 30, 500), { minLength: 1, maxLength: 40 });
  fc.assert(
    fc.property(retentions, gaps, (retention, steps) => {
      let hours = 0;
      const all = steps.map((step) => snapshot((hours += step)));
      const stepwise = all.reduce<Snapshot[]>((left, next) => kept([next, ...left], retention), []);
      expect(stepwise[0]).toBe(all.at(-1));
      expect(keys(stepwise)).toEqual(keys(kept(all.reverse(), retention)));
    }),
    { seed: 4, numRuns: 50 },
  );
});

test('the defaults reach back eleven months and more', () => {
  const year = takenAt(...Array.from({ length: 400 }, (_, day) => (399 - day) * 24));
  expect(kept(year, DEFAULT_RETENTION).at(-1)!.manifest.createdAt).toBe('2027-03-01T00:00:00.000Z');
});

test('a file with no manifest is abandoned only once its own series has moved on for a day', () => {
  const file = { series: 1, revision: 100, storedAtMs: START };
  expect(isAbandoned(file, [snapshot(24)], 'main')).toBe(true);
  expect(isAbandoned(file, [snapshot(23)], 'main')).toBe(false);
  expect(isAbandoned(file, [snapshot(24, { revision: 99 })], 'main')).toBe(false);
  expect(isAbandoned(file, [snapshot(24, {}, { series: 2 })], 'main')).toBe(false);
  expect(isAbandoned(file, [snapshot(24), snapshot(1, { owner: 'other' })], 'main')).toBe(false);
});
