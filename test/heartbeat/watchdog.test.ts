import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ReceiptFile } from '../../lib/heartbeat/receipt';
import { checkWait } from '../../lib/heartbeat/watchdog';
import { Attempt, Heartbeat, Outcome, Watch } from '../../lib/model/heartbeat/formats';
import { FakeAccount } from './fake-account';

const HOUR_MS = 3_600_000;
let aws: FakeAccount;
beforeEach(() => void (aws = new FakeAccount()));

test('it delivers a stored outcome, but only once the wait is in progress', async () => {
  await aws.wait.settle(aws.open('one', {}, null), { succeeded: true });
  await checkWait(aws.wait, 0);
  expect(aws.signals).toEqual([]);
  aws.open('one');
  await checkWait(aws.wait, 60_000);
  expect(aws.signals).toMatchObject([{ succeeded: true }]);
});

test('it hands a chain over after 11 hours, and never passes the last link', async () => {
  const attempt = aws.open('one', { links: ['Wait1', 'Wait2'] });
  const passed = [];
  for (let hour = 0; hour < 30; hour++) {
    await aws.wait.beat(attempt, {});
    await checkWait(aws.wait, hour * HOUR_MS);
    passed.push(aws.signals.length);
  }
  expect([passed.indexOf(1), passed.at(-1)]).toEqual([11, 1]);
});

test('a machine that cannot install the agent has until the timeout to recover, and is then the reason', async () => {
  aws.open('one');
  aws.objects.set('work/boot-failure.txt', 'worker: cannot download the agent\n');
  for (let minute = 0; minute < 10; minute++) await checkWait(aws.wait, minute * 60_000);
  expect(aws.signals).toEqual([]);
  await checkWait(aws.wait, 10 * 60_000);
  expect(aws.signals).toEqual([{ link: 'Wait1', id: 'worker: cannot download the agent #one', succeeded: false }]);
});

test('a failure whose id is refused is sent again in letters, digits and dashes', async () => {
  aws.idPattern = /^[A-Za-z0-9-]+$/;
  await aws.wait.settle(aws.open('one'), { succeeded: false, reason: 'exit 7: no such table' });
  await checkWait(aws.wait, 0);
  expect(aws.signals).toEqual([{ link: 'Wait1', id: 'exit-7-no-such-table-one', succeeded: false }]);
});

test('once the wait is over it no longer asks CloudFormation', async () => {
  aws.open('one', {}, 'CREATE_COMPLETE');
  await checkWait(aws.wait, 0);
  aws.down.add('cloudformation');
  await expect(checkWait(aws.wait, HOUR_MS)).resolves.toBeUndefined();
});

describe('objects in format 1, which every release must open', () => {
  const path = (name: string): string => join(__dirname, '../fixtures/heartbeat-v1', `${name}.json`);
  const text = (name: string): string => readFileSync(path(name), 'utf8');
  const schemas = { attempt: Attempt, heartbeat: Heartbeat, outcome: Outcome, watchdog: Watch };

  test.each(Object.entries(schemas))('%s opens whole, with any field that a later release adds', (name, schema) => {
    const stored = { ...JSON.parse(text(name)), later: true };
    expect(schema.parse(stored)).toEqual(stored);
  });

  test('a wait that is under way carries on from them', async () => {
    const { id, links, checkedAtMs } = { ...JSON.parse(text('attempt')), ...JSON.parse(text('watchdog')) };
    for (const name of ['attempt', 'watchdog']) aws.objects.set(`${name}.json`, text(name));
    for (const name of ['heartbeat', 'outcome']) aws.objects.set(`work/${id}/${name}.json`, text(name));
    aws.links.set(links[0], 'CREATE_IN_PROGRESS');
    await checkWait(aws.wait, checkedAtMs + 60_000);
    expect(JSON.parse(aws.objects.get('watchdog.json')!)).toMatchObject({ silentSeconds: 120, stalledSeconds: 180 });
    expect(aws.signals).toMatchObject([{ id: 'exit 7: no such table #1f34', succeeded: false }]);
  });

  test('a receipt opens, for its own inputs only', async () => {
    expect(await new ReceiptFile(path('receipt'), '0123456789ab').read()).toMatchObject({ code: 7, reported: false });
    expect(await new ReceiptFile(path('receipt'), 'other').read()).toBeUndefined();
  });
});
