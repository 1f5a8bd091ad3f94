import { longestGapMs, missingFrom, signsOfSplit, type Write } from './history';

const answer = (sentMs: number, answeredMs = sentMs + 1) => ({ address: 'x', clusterId: 'old', sentMs, answeredMs });
const write = (sentMs: number, revision: number, more: Partial<Write> = {}): Write => ({
  ...answer(sentMs),
  key: `key${sentMs}`,
  revision,
  ...more,
});

test('a restore and answers that cross in flight are no split', () => {
  const writes = [
    write(0, 3, { answeredMs: 9 }),
    write(5, 2),
    write(10, 4, { answeredMs: 30 }),
    write(20, 1e9, { clusterId: 'new' }),
  ];
  const sightings = [answer(0), { ...answer(40), clusterId: 'new' }];

  expect(signsOfSplit({ writes, sightings })).toEqual([]);
});

test.each([
  ['served cluster old after x had served new', [write(0, 2), write(10, 9, { clusterId: 'new' })], [answer(20)]],
  ['both x and y committed revision 2', [write(0, 2), write(0, 2, { address: 'y' })], []],
  ['committed revision 2 after 7', [write(0, 7), write(10, 2, { clusterId: 'new' })], []],
])('it finds that %s', (sign, writes, sightings) => {
  expect(signsOfSplit({ writes, sightings })).toEqual([expect.stringContaining(sign)]);
});

test('a write is missing if its key is gone, or has another revision', () => {
  const writes = [write(1, 1), write(2, 2), write(3, 3)];

  expect(missingFrom(new Map(Object.entries({ key1: 1, key2: 9 })), writes)).toEqual(writes.slice(1));
});

test('a gap may also be at either end', () => {
  const writes = [write(9, 1), write(29, 2), write(99, 3)];

  expect([longestGapMs(writes, 0, 35), longestGapMs(writes, 25, 80), longestGapMs([], 0, 5)]).toEqual([20, 50, 5]);
});
