import { Duration, Stack } from 'aws-cdk-lib';
import { historySeconds, upkeepConfig } from '../../lib/constructs/cluster/upkeep-config';

const scope = new Stack(undefined, 'Etcd');

test('by default an hour of history is kept, data is compared hourly, and three directories stay', () => {
  expect(historySeconds(scope, undefined, {})).toBe(3600);
  expect(upkeepConfig(scope)).toEqual({
    defragmentRestSeconds: 86_400,
    compareEverySeconds: 3600,
    keepSetAside: 3,
    replacesHungMachines: true,
  });
});

test("each part can be turned off, and compaction gives way to a user's own flags", () => {
  expect(upkeepConfig(scope, { defragment: false, compare: false, replaceHungMachines: false })).toEqual({
    keepSetAside: 3,
  });
  expect(historySeconds(scope, { autoCompaction: false }, {})).toBeUndefined();
  expect(historySeconds(scope, {}, { 'auto-compaction-mode': 'revision' })).toBeUndefined();
});

test('contradictions and values out of range are refused by name', () => {
  const history = Duration.hours(8);
  expect(() => historySeconds(scope, { history }, { 'auto-compaction-retention': '1' })).toThrow('Set either');
  expect(() => historySeconds(scope, { history, autoCompaction: false }, {})).toThrow('Leave history out');
  expect(() => historySeconds(scope, { history: Duration.seconds(5) }, {})).toThrow("upkeep.history is '5 seconds'");
  expect(() => upkeepConfig(scope, { keepSetAside: 0 })).toThrow('upkeep.keepSetAside is 0');
  expect(() => upkeepConfig(scope, { compare: false, compareEvery: history })).toThrow('Leave compareEvery out');
});
