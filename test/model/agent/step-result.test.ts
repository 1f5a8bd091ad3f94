import { resultOf, type Outcome, type StepResult } from '../../../lib/model/agent/step-result';

const mount = { kind: 'mountVolume', volumeId: 'vol-0' } as const;
const failed = (reason: string, isPermanent = false): Outcome => ({
  state: 'failed',
  failure: { reason, isPermanent },
});

test('a failing step becomes a fault once it has failed for long enough, and starts afresh after a success', () => {
  let result: StepResult | undefined;
  const after = (outcome: Outcome) => (ms: number) => (result = resultOf(result, mount, outcome, ms)).state;
  expect([0, 4_000, 5_000].map(after(failed('busy')))).toEqual(['waiting', 'waiting', 'fault']);
  expect([after({ state: 'done' })(5_500), after(failed('busy'))(6_000)]).toEqual(['done', 'waiting']);
});

test('it is a fault at once if trying again cannot help', () => {
  expect(resultOf(undefined, mount, failed('no', true), 0)).toMatchObject({
    state: 'fault',
    message: 'mounting vol-0: no',
  });
});

test('it is left to the watchdog if it waits on someone else', () => {
  const first = resultOf(undefined, { kind: 'addLearner' }, failed('unhealthy cluster'), 0);
  expect(resultOf(first, { kind: 'addLearner' }, failed('unhealthy cluster'), 1e9).state).toBe('waiting');
});
