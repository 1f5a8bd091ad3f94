import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ReceiptFile } from '../../lib/heartbeat/receipt';
import { supervise, type Job } from '../../lib/heartbeat/supervise';
import { until } from '../sandbox/until';
import { FakeAccount } from './fake-account';

let aws: FakeAccount;
let directory: string;
const file = (name: string): string => join(directory, name);

beforeEach(() => {
  aws = new FakeAccount();
  aws.open('one');
  directory = mkdtempSync(join(tmpdir(), 'supervise-'));
  jest.spyOn(process.stderr, 'write').mockReturnValue(true);
});
afterEach(() => {
  jest.restoreAllMocks();
  rmSync(directory, { recursive: true });
});

function shell(script: string, job: Partial<Job> = {}): Promise<number> {
  return supervise({
    ...{ everyMs: 5, retryMs: 5, graceMs: 100, patienceMs: 60_000, env: process.env },
    command: ['sh', '-c', `cd "$0"; ${script}`, directory],
    connect: async () => aws.worker(),
    say: (text) => aws.said.push(text),
    ...job,
  });
}

test.each([
  ['true', 0, undefined],
  ['exit 3', 3, 'exit 3'],
  [String.raw`printf 'first\n\033[31mno such table\033[0m\r\n\n' >&2; exit 7`, 7, 'exit 7: no such table'],
  ['seq 100000 >&2; exit 1', 1, 'exit 1: 100000'],
  ['kill -KILL $$', 137, 'killed by SIGKILL'],
])('%s exits with %d', async (script, code, reason) => {
  expect(await shell(script)).toBe(code);
  expect(aws.work('one', 'outcome')).toEqual({ format: 1, succeeded: code === 0, reason });
});

test('a program that does not exist fails the wait', async () => {
  expect(await shell('', { command: ['no-such-program'] })).toBe(127);
  expect(aws.work('one', 'outcome').reason).toBe('exit 127: no-such-program: not found');
});

test('the last line of the progress file is sent, and stays when the file goes', async () => {
  const running = shell(String.raw`printf 'plan\r\ncopy 3/10 users\r\n' >> "$CDK_ETCD_PROGRESS"
    until [ -e delete ]; do sleep 0.02; done; rm "$CDK_ETCD_PROGRESS" delete; until [ -e end ]; do sleep 0.02; done`);
  await until('progress', () => aws.work('one', 'heartbeat').done);
  writeFileSync(file('delete'), '');
  await until('the file to go', () => !existsSync(file('delete')));
  const { beat } = aws.work('one', 'heartbeat');
  await until('another beat', () => aws.work('one', 'heartbeat').beat !== beat);
  expect(aws.work('one', 'heartbeat')).toMatchObject({ phase: 'copy', done: 3, total: 10, detail: 'users' });
  writeFileSync(file('end'), '');
  expect(await running).toBe(0);
});

test('a rollback kills what ignores SIGTERM, and a command that then exits 0 has not succeeded', async () => {
  const running = shell(`trap 'exit 0' TERM; sh -c 'trap "" TERM; echo $$ > child; exec sleep 300' & wait`);
  const child = await until('the child', () => aws.work('one', 'heartbeat') && readFileSync(file('child'), 'utf8'));
  aws.stackStatus = 'UPDATE_ROLLBACK_IN_PROGRESS';
  expect(await running).toBe(1);
  const stat = `/proc/${child.trim()}/stat`;
  await until('the child to go', () => !existsSync(stat) || readFileSync(stat, 'utf8').includes(') Z '));
  expect(aws.signals).toEqual([]);
});

test('with a receipt, an outcome that could not be reported is delivered later without repeating the work', async () => {
  const job = { receipt: new ReceiptFile(file('new/receipt'), 'a'), patienceMs: 10 };
  aws.down.add('s3');
  expect(await shell('echo ran >> runs', job)).toBe(1);
  aws.down.clear();
  expect(await shell('echo ran >> runs', job)).toBe(0);
  aws.open('two');
  expect(await shell('echo ran >> runs', job)).toBe(0);
  expect(readFileSync(file('runs'), 'utf8')).toBe('ran\n');
  expect(aws.signals).toMatchObject([{ id: 'done-one' }]);
});

test("someone else's file is not taken for a receipt", async () => {
  writeFileSync(file('notes'), '{}');
  await expect(shell('true', { receipt: new ReceiptFile(file('notes'), 'a') })).rejects.toThrow(/notes is not a file/);
});
