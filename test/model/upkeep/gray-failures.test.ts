import { silentAmong } from '../../../lib/model/upkeep/hung-machines';
import { fasterHeir } from '../../../lib/model/upkeep/slow-disk';
import type { Parameters } from '../../sandbox/parameters';
import { reports, status } from '../examples';

describe('a machine is silent', () => {
  const holder = { member: 'a-1', instanceId: 'i-old' };
  const silent = (...statuses: Parameters<typeof reports>) =>
    silentAmong([holder], reports(...statuses), 'a-0').length > 0;

  test('if its report is stale, or its successor reports in its place', () => {
    expect(silent(status(0), [status(1, { instanceId: 'i-old' }), 200])).toBe(true);
    expect(silent(status(0), status(1, { instanceId: 'i-new' }))).toBe(true);
  });

  test('and not while it reports, with or without its id', () => {
    expect(silent(status(0), status(1, { instanceId: 'i-old' }))).toBe(false);
    expect(silent(status(0), status(1))).toBe(false);
  });

  test("nor if the witness's own report is stale", () => {
    expect(silent([status(0), 200], [status(1), 200])).toBe(false);
  });
});

describe('the leader hands over', () => {
  /** Each member's milliseconds a flush, in each of three windows. */
  const heirOf = (flushMs: Record<string, number[]>) => {
    const by = (windows: number, each: number[]) => ({
      count: 10 * windows,
      seconds: each.slice(0, windows).reduce((a, b) => a + b, 0) / 100,
    });
    const samples = [0, 1, 2, 3].map(
      (windows) => new Map(Object.entries(flushMs).map(([id, each]) => [id, by(windows, each)])),
    );
    return fasterHeir('leader', ['leader', 'b', 'c'], samples)?.id;
  };
  const steady = (ms: number) => [ms, ms, ms];

  test('to the fastest, if it stays slow', () =>
    expect(heirOf({ leader: steady(200), b: steady(5), c: steady(2) })).toBe('c'));
  test('not after one stall', () =>
    expect(heirOf({ leader: [900, 900, 2], b: steady(2), c: steady(2) })).toBeUndefined());
  test('not if a quorum is as slow', () =>
    expect(heirOf({ leader: steady(200), b: steady(150), c: steady(2) })).toBeUndefined());
  test('not if it is fast enough', () =>
    expect(heirOf({ leader: steady(20), b: steady(1), c: steady(1) })).toBeUndefined());
});
