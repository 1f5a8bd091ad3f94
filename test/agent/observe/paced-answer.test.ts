import { PacedAnswer } from '../../../lib/agent/observe/paced-answer';

let nowMs: number;
beforeEach(() => {
  nowMs = 0;
  jest.spyOn(performance, 'now').mockImplementation(() => nowMs);
  jest.spyOn(Math, 'random').mockReturnValue(0.5);
});
afterEach(() => jest.restoreAllMocks());

/** The seconds at which it asks, if it is wanted every second for half a minute. */
async function asksAt(answer: () => Promise<string>, termsAt = (second: number): unknown => second >= 0) {
  const [paced, asked] = [new PacedAnswer<string>(), [] as number[]];
  const pace = { longestMs: 9_000, isPassing: (status: string) => status === 'pending' };
  for (; nowMs < 30_000; nowMs += 1_000) {
    await paced.get(termsAt(nowMs / 1000), pace, () => (asked.push(nowMs / 1000), answer())).catch(() => undefined);
  }
  return asked;
}

test('a steady answer is asked for at the slowest pace, and at once on other terms', async () => {
  expect(
    await asksAt(
      async () => 'open',
      (second) => second >= 12,
    ),
  ).toEqual([0, 9, 12, 21]);
});

test.each([
  ['one that is about to change', async () => 'pending'],
  ['a refusal', () => Promise.reject(new Error('Rate exceeded'))],
])('after %s it backs off', async (_, answer) => {
  expect(await asksAt(answer)).toEqual([0, 1, 3, 7, 15, 24]);
});
