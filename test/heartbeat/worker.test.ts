import { until } from '../sandbox/until';
import { FakeAccount } from './fake-account';

const SUCCESS = { succeeded: true };
const PATIENT = 60_000;
let aws: FakeAccount;
beforeEach(() => void (aws = new FakeAccount()));

async function moreCalls(): Promise<void> {
  const earlier = aws.calls;
  await until('the worker to look again', () => aws.calls > earlier + 10);
}

test('a heartbeat never signals', async () => {
  aws.open('one');
  expect(await aws.worker().beat({ phase: 'copy', done: 10, total: 10 })).toBe(true);
  expect(aws.work('one', 'heartbeat')).toMatchObject({ phase: 'copy', done: 10 });
  expect(aws.signals).toEqual([]);
});

test.each([
  ['no attempt yet', () => undefined],
  ['a passed attempt for other inputs', () => aws.open('old', { inputs: 'b' }, 'CREATE_COMPLETE')],
  ['a failed attempt for the same inputs', () => aws.open('old', { withdrawn: true }, null)],
  ['an attempt that was never withdrawn', () => aws.open('old', {}, null)],
  ['its own attempt, before the wait', () => aws.open('new', {}, null)],
])('a worker that finishes early and finds %s keeps its outcome for the wait', async (_, arrange) => {
  arrange();
  const concluding = aws.worker().conclude(SUCCESS, PATIENT);
  await moreCalls();
  expect([aws.signals, aws.work('old', 'outcome')]).toEqual([[], null]);

  aws.open('new');
  expect((await concluding).outcome).toMatchObject(SUCCESS);
  expect(aws.signals).toEqual([{ link: 'Wait1', id: 'done-new', succeeded: true }]);
});

test("a retry's wait is not taken for that of the attempt read just before", async () => {
  aws.open('old', {}, null);
  aws.beforeCall = (service) => void (service === 'cloudformation' && aws.open('new'));
  await aws.worker().beat({});
  expect([aws.work('old', 'heartbeat'), aws.work('new', 'heartbeat')]).toEqual([null, expect.anything()]);
});

test("an attempt left in the bucket by a deleted stack is not the new stack's", async () => {
  aws.open('old', { withdrawn: true }, null);
  aws.stackStatus = 'DELETE_COMPLETE';
  const worker = aws.worker();
  await worker.beat({});
  expect(worker.standing.is).toBe('early');
});

test.each([
  ['CREATE_COMPLETE', 'CREATE_COMPLETE', 'a', 'unneeded'],
  ['UPDATE_ROLLBACK_COMPLETE', null, 'a', 'unneeded'],
  ['UPDATE_IN_PROGRESS', 'CREATE_COMPLETE', 'a', 'unneeded'],
  ['UPDATE_IN_PROGRESS', 'CREATE_IN_PROGRESS', 'b', 'unneeded'],
  ['UPDATE_ROLLBACK_IN_PROGRESS', 'CREATE_FAILED', 'b', 'unneeded'],
  ['UPDATE_ROLLBACK_IN_PROGRESS', 'CREATE_COMPLETE', 'a', 'unneeded'],
  ['UPDATE_ROLLBACK_IN_PROGRESS', 'CREATE_FAILED', 'a', 'cancelled'],
])('with the stack %s and the wait %s, a new worker for inputs %s is %s', async (stack, link, inputs, standing) => {
  aws.open('one', {}, link);
  aws.stackStatus = stack;
  expect((await aws.worker(inputs).conclude({ succeeded: false }, PATIENT)).standing.is).toBe(standing);
  expect([aws.signals, aws.work('one', 'outcome')]).toEqual([[], null]);
});

test('work begun on an idle stack is neither used nor stopped by a later deploy', async () => {
  aws.open('old', {}, 'CREATE_COMPLETE');
  aws.stackStatus = 'UPDATE_COMPLETE';
  const worker = aws.worker(null);
  await worker.beat({});
  aws.open('new');
  for (const status of ['UPDATE_IN_PROGRESS', 'UPDATE_ROLLBACK_IN_PROGRESS']) {
    aws.stackStatus = status;
    expect([await worker.beat({}), worker.standing.is]).toEqual([false, 'unneeded']);
  }
});

test.each([
  ['a rollback that has deleted the bucket', () => ((aws.stackStatus = 'ROLLBACK_IN_PROGRESS'), aws.down.add('s3'))],
  ['a rollback that is already over', () => (aws.stackStatus = 'UPDATE_ROLLBACK_COMPLETE')],
  ['the deletion of the stack', () => (aws.stackStatus = 'DELETE_IN_PROGRESS')],
  ['a newer attempt', () => aws.open('two')],
])('%s cancels a worker, which then settles nothing', async (_, happen) => {
  aws.open('one');
  const worker = aws.worker();
  await worker.beat({});
  happen();
  expect((await worker.conclude(SUCCESS, PATIENT)).standing.is).toBe('cancelled');
  expect(aws.signals).toEqual([]);
});

test('a rollback before the wait has begun cancels a worker', async () => {
  aws.open('old', { inputs: 'b' }, 'CREATE_COMPLETE');
  const worker = aws.worker();
  await worker.beat({});
  aws.stackStatus = 'UPDATE_ROLLBACK_IN_PROGRESS';
  await worker.beat({});
  expect(worker.standing.is).toBe('cancelled');
});

test('heartbeats are sent while CloudFormation cannot be asked, and the outage is logged once', async () => {
  aws.open('one');
  aws.down.add('cloudformation');
  const worker = aws.worker();
  expect([await worker.beat({}), await worker.beat({})]).toEqual([true, true]);
  expect(aws.said).toEqual(['cannot check the wait: cloudformation is down']);
});

test('an outcome outlasts an S3 outage, and is left to the watchdog in a CloudFormation outage', async () => {
  aws.open('one');
  const worker = aws.worker();
  await worker.beat({});
  aws.down.add('s3').add('cloudformation');
  const concluding = worker.conclude(SUCCESS, PATIENT);
  await moreCalls();
  aws.down.delete('s3');
  await concluding;
  expect(aws.work('one', 'outcome')).toMatchObject(SUCCESS);
  expect(aws.said.at(-1)).toContain('the watchdog will deliver it');
});

test('it gives up on an address where nothing happens, and names it', async () => {
  await expect(aws.worker().conclude(SUCCESS, 5)).rejects.toThrow(/s3:\/\/bucket\/: CloudFormation has not opened/);
});

test('success passes every link of a chain', async () => {
  aws.open('one', { links: ['Wait1', 'Wait2', 'Wait3'] });
  await aws.worker().conclude(SUCCESS, PATIENT);
  expect(aws.signals.map(({ link }) => link)).toEqual(['Wait1', 'Wait2', 'Wait3']);
});

test('the first outcome stands, and its reason fits a signal', async () => {
  aws.open('one');
  const [first, second] = [aws.worker(), aws.worker()];
  await second.beat({});
  await first.conclude({ succeeded: false, reason: `näh\r\n${'x'.repeat(100)}` }, PATIENT);
  expect((await second.conclude(SUCCESS, PATIENT)).outcome?.succeeded).toBe(false);
  expect(aws.signals).toEqual([{ link: 'Wait1', id: `n?h ${'x'.repeat(55)} #one`, succeeded: false }]);
});
