import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { listen, type Listener } from '../sandbox/support/http';
import { until } from '../sandbox/until';
import { BUNDLES, run } from '../support/run';

const AGENT = join(BUNDLES, 'cdk-etcd-agent.js');
const HOUR_MS = 3_600_000;
const xmlError = (code: string): string => `<Error><Code>${code}</Code><Message>${code}</Message></Error>`;

let s3: Listener;
let env: Record<string, string>;

/** An empty bucket, whose clock is an hour from this machine's. Like S3, it refuses requests dated otherwise. */
beforeAll(async () => {
  s3 = await listen('127.0.0.1', (request, response) => {
    const now = new Date(Date.now() + HOUR_MS);
    const dated = String(request.headers['x-amz-date']).replace(/(....)(..)(..T..)(..)(..Z)/, '$1-$2-$3:$4:$5');
    const skewed = Math.abs(Date.parse(dated) - now.getTime()) > HOUR_MS / 4;
    response.writeHead(skewed ? 403 : 404, { date: now.toUTCString() });
    response.end(xmlError(skewed ? 'RequestTimeTooSkewed' : 'NoSuchKey'));
  });
  env = {
    AWS_ENDPOINT_URL: s3.url,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    AWS_EC2_METADATA_DISABLED: 'true',
    CDK_ETCD_WAIT: 's3://bucket/wait',
  };
});
afterAll(() => s3.close());

const agent = (...args: string[]) => run(process.execPath, [AGENT, ...args], env);

test.each([
  [['heartbeat'], 'missing required argument'],
  [['heartbeat', '--every', '20', '--', 'true'], "argument '20' is invalid. Give a time with its unit"],
  [['beat', '--wait', 'nowhere'], "argument 'nowhere' is invalid. Give the construct's workerAddress"],
  [['fail'], 'missing required argument'],
])('%j is wrong usage', async (args, message) => {
  expect(await agent(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test('a skewed clock is corrected, and a beat before the wait is no failure', async () => {
  const stderr = 'cdk-etcd-agent: CloudFormation has not opened the wait\n';
  expect(await agent('beat', 'copy', '1/2')).toEqual({ code: 0, stdout: '', stderr });
});

test("the command's options, output and code are its own", async () => {
  const script = 'echo "$CDK_ETCD_WAIT $0"; echo oops >&2; exit 4';
  const { code, stdout, stderr } = await agent('heartbeat', '--give-up-after', '1ms', 'sh', '-c', script, '--json');
  expect([code, stdout]).toEqual([4, 's3://bucket/wait/ --json\n']);
  expect(stderr).toMatch(/^oops$[^]*Gave up reporting to s3:\/\/bucket\/wait\//m);
});

test('signals are passed on, and a command that was told to stop reports nothing', async () => {
  const script = `trap 'echo reloaded' HUP; trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done`;
  const options = { env: { ...env, PATH: process.env.PATH } };
  const child = spawn(process.execPath, [AGENT, 'heartbeat', '--', 'sh', '-c', script], options);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  await until('the command', () => output.includes('ready'));
  child.kill('SIGHUP');
  await until('the first signal', () => output.includes('reloaded'));
  child.kill('SIGTERM');
  expect(await once(child, 'close')).toEqual([9, null]);
  expect(output).toContain('no outcome is reported');
});

test("the member's code loads", async () => {
  const { code, stderr } = await agent('member', '--config', join(BUNDLES, 'missing.json'));
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^cdk-etcd-agent: ENOENT.*missing.json'\n$/)]);
});
