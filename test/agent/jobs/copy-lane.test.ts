import { SYSTEM_CLOCK } from '../../../lib/agent/clock';
import { CopyLane, type LaneParts } from '../../../lib/agent/jobs/copy-lane';

const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];

let stopping: AbortController;
beforeEach(() => {
  jest.useFakeTimers({ now: 0 });
  stopping = new AbortController();
});
afterEach(() => {
  stopping.abort();
  jest.useRealTimers();
});

const pass = (ms: number) => jest.advanceTimersByTimeAsync(ms);
const down = () => Promise.reject(new Error('503'));
const sleep = (ms: number, signal?: AbortSignal) =>
  new Promise<void>((resolve) => {
    setTimeout(resolve, ms);
    signal?.addEventListener('abort', () => resolve());
  });

/** Runs a lane on the fake clock. A sweep gives those of `source` that had not arrived when it began. */
function start(parts: Partial<LaneParts>, source: { recent?: string[]; all?: string[] } = {}, keys: string[] = []) {
  const [calls, arrived] = [[] as string[], [] as string[]];
  const lane = new CopyLane({
    ...{ atOnce: 1, isFirst: async () => true, complain() {}, signal: stopping.signal, ...parts },
    clock: { ...SYSTEM_CLOCK, now: () => ({ steadyMs: Date.now(), wallMs: 0 }), sleep },
    async missing(scope) {
      calls.push(scope);
      const found = (source[scope] ?? []).filter((key) => !arrived.includes(key));
      await parts.missing?.(scope);
      return found;
    },
    async copy(batch, options) {
      calls.push(...batch);
      await parts.copy?.(batch, options);
      arrived.push(...batch);
    },
  });
  for (const key of keys) lane.add(key);
  const count = (call: string) => calls.filter((each) => each === call).length;
  return { lane, calls, arrived, count, running: lane.run() };
}

const slow = (which: string) => async (scope: string) => (scope === which && (await sleep(90 * SECOND)), []);
const slowCopyOf = (key: string) => async (batch: readonly string[]) => (batch[0] === key ? sleep(HOUR) : undefined);
const named = (count: number) => Array.from({ length: count }, (_, index) => `old-${index}`);

test.each([
  ['a full listing', { missing: slow('all') }],
  ['a sweep of the newest part', { missing: slow('recent') }],
  ['a large old object', { copy: slowCopyOf('old') }],
])('a new key never waits for %s', async (_, parts) => {
  const { lane, arrived } = start(parts, { all: ['old'] });
  for (let index = 0; index < 30; index++) {
    await pass(10 * SECOND);
    lane.add(`new-${index}`);
    await pass(1);
    expect(arrived).toContain(`new-${index}`);
  }
});

test('at the start and after a failure, what a sweep finds goes before what was announced meanwhile', async () => {
  let isDown = false;
  const recent = ['a'];
  const missing = async () => (await sleep(isDown || Date.now() === 0 ? SECOND : 20 * SECOND), []);
  const { lane, arrived } = start({ missing, copy: async () => (isDown ? down() : undefined) }, { recent }, ['b']);
  await pass(5 * SECOND);
  isDown = true;
  recent.push('c');
  lane.add('c');
  await pass(1);
  isDown = false;
  await pass(10 * SECOND);
  lane.add('d');
  await pass(MINUTE);
  expect(arrived).toEqual(['a', 'b', 'c', 'd']);
});

test('an object on its way is not sent again because a sweep finds it', async () => {
  const source = { recent: [] as string[], all: ['old', 'new'] };
  const { lane, count } = start({ copy: ([key]) => sleep(key === 'old' ? 5 * MINUTE : key ? 9 * MINUTE : 0) }, source);
  await pass(SECOND);
  source.recent.push('old');
  await pass(2 * MINUTE);
  lane.add('new');
  await pass(20 * MINUTE);
  expect([count('old'), count('new')]).toEqual([1, 1]);
});

test('while a copy is down, a member that is not the first tries its last key alone, and ever less often', async () => {
  const { calls } = start({ isFirst: async () => false, copy: down }, {}, ['a', 'b', 'c']);
  await pass(HOUR);
  const [sweep, first, ...rest] = calls;
  expect([sweep, first, new Set(rest)]).toEqual(['recent', 'a', new Set('c')]);
  expect(rest.length).toBeLessThan(70);
});

test('a member that has dropped keys copies them after all, if the first does not', async () => {
  const parts = { isFirst: async () => false, copy: async () => (Date.now() < 10 * MINUTE ? down() : undefined) };
  const { arrived, count } = start(parts, { recent: ['a', 'b', 'c'] });
  await pass(13 * MINUTE);
  expect(arrived).toEqual(['c', 'a', 'b']);
  await pass(HOUR);
  expect([count('recent'), count('all')]).toEqual([2, 0]);
});

test('a backlog that fails is tried at a slow pace, shows its error, and is copied soon after the fault', async () => {
  const copy = async () => (Date.now() < 5 * MINUTE ? down() : undefined);
  const { lane, calls, arrived } = start({ atOnce: 8, copy }, { all: named(2000) });
  await pass(5 * MINUTE - 1);
  expect(calls.length).toBeLessThan(100);
  expect([lane.error, lane.behindSeconds]).toEqual(['503', 0]);
  await pass(3 * MINUTE);
  expect([arrived.length, lane.error]).toEqual([2000, undefined]);
});

test.each([
  ['object', { copy: async ([key]: readonly string[]) => (key === 'old-0' ? down() : undefined) }, 9],
  ['manifest', { missing: async (scope: string) => (scope === 'all' ? down() : []) }, 0],
])('an old %s that always fails is tried again soon, and in the end once an hour', async (_, parts, copied) => {
  const { lane, arrived, count } = start(parts, { all: named(10) });
  await pass(2 * MINUTE);
  expect([arrived.length, count('all'), lane.error]).toEqual([copied, 2, undefined]);
  await pass(2 * HOUR);
  const before = count('all');
  await pass(3 * HOUR);
  expect(before).toBeLessThan(10);
  expect(count('all') - before).toBe(3);
});

test('a member that is no longer the first leaves the backlog', async () => {
  const parts = { isFirst: async () => Date.now() < 5 * SECOND, copy: () => sleep(SECOND) };
  const { arrived } = start(parts, { all: named(100) });
  await pass(HOUR);
  expect(arrived).toHaveLength(5);
});

test('a lane ends when it is stopped, without waiting for its rest', async () => {
  const { running } = start({});
  await pass(SECOND);
  stopping.abort();
  await running;
});
