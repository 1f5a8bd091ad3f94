import { SYSTEM_CLOCK } from '../../../lib/agent/clock';
import { CopyLane, type LaneParts } from '../../../lib/agent/jobs/copy-lane';

const HOUR_MS = 3_600_000;

/** Runs a lane on a clock that jumps, and gives each of its calls. */
async function callsWithin(ms: number, parts: Partial<LaneParts>, keys: string[] = []): Promise<string[]> {
  const [calls, stopping] = [[] as string[], new AbortController()];
  let steadyMs = 0;
  const sleep = async (pauseMs: number) => void ((steadyMs += pauseMs) >= ms && stopping.abort());
  const lane = new CopyLane({
    ...{ atOnce: 1, isFirst: async () => true, complain() {}, signal: stopping.signal, ...parts },
    clock: { ...SYSTEM_CLOCK, now: () => ({ steadyMs, wallMs: 0 }), sleep },
    missing: async (scope) => (calls.push(scope), (await parts.missing?.(scope)) ?? []),
    copy: async (batch, options) => (calls.push(...batch), batch.length > 0 ? parts.copy?.(batch, options) : undefined),
  });
  for (const key of keys) lane.add(key);
  await lane.run();
  return calls;
}

test('an old manifest that cannot be read is tried once an hour', async () => {
  const missing = async (scope: string) => (scope === 'all' ? Promise.reject(new Error('KMS.Disabled')) : []);
  expect((await callsWithin(1.5 * HOUR_MS, { missing })).filter((call) => call === 'all')).toHaveLength(2);
});

test('while a copy is down, a member that is not the first tries its last key alone, and ever less often', async () => {
  const parts = { isFirst: async () => false, copy: () => Promise.reject(new Error('503')) };
  const [sweep, first, ...rest] = await callsWithin(HOUR_MS, parts, ['a', 'b', 'c']);
  expect([sweep, first, new Set(rest)]).toEqual(['recent', 'a', new Set('c')]);
  expect(rest.length).toBeLessThan(70);
});
