import { turnAtMs } from '../../../lib/model/agent/duties/turns';
import { member } from '../examples';

const MINUTE = 60_000;

function turns(members: ReturnType<typeof member>[], change = {}) {
  const { lastMs, ableSinceMs } = { lastMs: 0, ableSinceMs: -99 * MINUTE, ...change };
  const now = { wallMs: 0, steadyMs: 0 };
  return members.map(
    (listed) => turnAtMs({ situation: { members, listed } as any, now, ableSinceMs }, 30 * MINUTE, lastMs) / MINUTE,
  );
}

test('followers go first and the leader last', () => {
  expect(turns([member(0), member(1), member(2)])).toEqual([30, 40, 35]);
});

test('when the first in line is down, the next is on time', () => {
  expect(turns([member(0, { healthy: false }), member(1), member(2)])).toEqual([Infinity, 35, 30]);
});

test('after an outage the members still take turns', () => {
  expect(turns([member(0), member(1), member(2)], { ableSinceMs: 100 * MINUTE })).toEqual([100, 110, 105]);
});

test('the first snapshot is taken at once', () => {
  expect(turns([member(1)], { lastMs: undefined, ableSinceMs: 0 })).toEqual([0]);
});
