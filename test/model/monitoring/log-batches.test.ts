import { logBatches, type LogEvent } from '../../../lib/model/monitoring/log-batches';

const HOUR = 3_600_000;
const many = (count: number, message: string, stepMs = 1) =>
  Array.from({ length: count }, (_, index) => ({ timestamp: index * stepMs, message }));

test.each<[string, LogEvent[], number[]]>([
  ['count', many(10_001, 'x'), [10_000, 1]],
  ['size, with 26 bytes for each event', many(1025, 'x'.repeat(1024 - 26)), [1024, 1]],
  ['size, in bytes and not characters', many(20, '€'.repeat(20_000)), [17, 3]],
  ['span', many(30, 'x', HOUR), [24, 6]],
])('a batch ends at the limit on its %s', (_, events, sizes) => {
  const batches = logBatches(events);
  expect(batches.map((batch) => batch.length)).toEqual(sizes);
  expect(batches.flat()).toEqual(events);
});

test('events are put in order of time, empty ones are dropped, and a huge one is cut between characters', () => {
  const messages = ['later', '', 'first', 'second', `x${'😀'.repeat(600_000)}`];
  const [batch] = logBatches([9, 1, 2, 2, 10].map((timestamp, index) => ({ timestamp, message: messages[index]! })));
  expect(batch!.slice(0, 3).map(({ message }) => message)).toEqual(['first', 'second', 'later']);
  expect(Buffer.byteLength(batch![3]!.message)).toBeLessThan(256 * 1024);
  expect(() => encodeURIComponent(batch![3]!.message)).not.toThrow();
  expect(logBatches([])).toEqual([]);
});
