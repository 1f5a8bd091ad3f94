import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { CloudWatchLogsClient } from '@aws-sdk/client-cloudwatch-logs';
import { SYSTEM_CLOCK } from '../../lib/agent/clock';
import type { Node } from '../../lib/agent/node';
import { LogForwarder, PAGE_BYTES } from '../../lib/agent/telemetry/log-forwarder';
import { Telemetry } from '../../lib/agent/telemetry';
import { LogStreams } from '../../lib/aws/log-streams';
import { observation, present, spec, status } from '../model/examples';
import { listen, type Listener } from '../sandbox/support/http';
import { until } from '../sandbox/until';
import { extractPoints } from '../support/cloudwatch';
import { FileLogs } from '../support/file-logs';

const CONFIG = { logGroup: 'group', cluster: 'Main/Etcd' };

/** CloudWatch Logs, as far as a test can make it misbehave. `trouble` gives an error's name, or `silence`. */
let streams: Map<string, string[]>;
let trouble: (stream: string) => string | undefined;
let skewMs: number;
let server: Listener;
let directory: string;
let warnings: string[];
let requests: number;

beforeEach(async () => {
  [streams, trouble, skewMs, warnings, requests] = [new Map(), () => undefined, 0, [], 0];
  directory = mkdtempSync(join(tmpdir(), 'telemetry-'));
  server = await listen('127.0.0.1', async (request, response) => {
    const { logStreamName, logEvents } = (await json(request)) as any;
    const name = logStreamName.replace('Main/Etcd/a-0/', '');
    const error = trouble(name) ?? (logEvents && !streams.has(name) ? 'ResourceNotFoundException' : undefined);
    requests++;
    if (error === 'silence') return;
    if (!error)
      streams.set(name, [...(streams.get(name) ?? []), ...(logEvents ?? []).map((each: any) => each.message)]);
    response.writeHead(error ? 400 : 200, { date: new Date(Date.now() + skewMs).toUTCString() });
    response.end(JSON.stringify(error ? { __type: error, message: error } : {}));
  });
});
afterEach(async () => {
  await server.close();
  rmSync(directory, { recursive: true });
});

function node() {
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  const client = new CloudWatchLogsClient({ endpoint: server.url, region: 'us-east-1', credentials, maxAttempts: 1 });
  return {
    self: { name: 'a-0' },
    clock: SYSTEM_CLOCK,
    host: { logs: new FileLogs(directory), mountPoint: directory },
    logStreams: new LogStreams(client),
    log: { ongoing: (_: string, __: string, message: string) => warnings.push(message) },
    tls: { read: async () => undefined },
    s3: { send: () => Promise.reject(new Error('S3 is down')) },
  } as unknown as Node;
}

const print = (file: string, ...lines: string[]) => appendFileSync(join(directory, file), `${lines.join('\n')}\n`);

test('after an outage every line arrives once and in order, and the agent never held more than a page', async () => {
  const lines = Array.from({ length: 3000 }, (_, index) => `${index} ${'x'.repeat(300)}`);
  print('log', 'agent started');
  print('etcd.log', ...lines);
  const machine = node();
  const read = jest.spyOn(machine.host.logs, 'read');
  const forwarder = new LogForwarder(machine);

  trouble = (stream) => (stream === 'etcd' ? 'ServiceUnavailableException' : undefined);
  for (let round = 0; round < 5; round++) await expect(forwarder.forward(CONFIG)).rejects.toThrow('ServiceUnavailable');
  expect(read.mock.calls).toEqual([[PAGE_BYTES]]);
  trouble = () => undefined;
  while (await forwarder.forward(CONFIG));

  expect(Object.fromEntries(streams)).toEqual({ agent: ['agent started'], etcd: lines });
});

test('a new agent sends what the last one had not, and nothing else', async () => {
  print('log', 'sent');
  const first = new LogForwarder(node());
  await first.forward(CONFIG);
  print('log', 'last words');
  trouble = () => 'ThrottlingException';
  await expect(first.forward(CONFIG)).rejects.toThrow();
  trouble = () => undefined;

  await new LogForwarder(node()).forward(CONFIG);

  expect(streams.get('agent')).toEqual(['sent', 'last words']);
});

test('lines that CloudWatch will never take are dropped with a warning, and hold up no others', async () => {
  const forwarder = new LogForwarder(node());
  print('log', 'refused');
  trouble = () => 'InvalidParameterException';
  await forwarder.forward(CONFIG);
  trouble = () => undefined;
  print('log', 'taken');
  await forwarder.forward(CONFIG);

  expect(streams.get('agent')).toEqual(['taken']);
  expect(warnings).toEqual([expect.stringContaining('refused some events: InvalidParameterException')]);
});

describe('each round', () => {
  // With no etcd here, so that nothing is scraped.
  const seen = observation({ spec: present({ ...spec(), monitoring: CONFIG }), local: undefined });
  const values = (message: string) =>
    Object.fromEntries(extractPoints(message).map(({ name, value }) => [name, value]));
  const sampleOf = (telemetry: Telemetry, index = 0) =>
    until('a sample', () => (telemetry.note(status(0), seen), streams.get('metrics')?.[index]));

  test('a figure that cannot be read is missing, and is not reported as good', async () => {
    const sample = values(await sampleOf(new Telemetry(node())));
    expect(sample).toMatchObject({ HasQuorum: 1, AgentsReporting: 33.33, DiskUsed: expect.any(Number) });
    for (const name of ['SnapshotAge', 'CertificateDaysLeft', 'FsyncLatency']) expect(sample).not.toHaveProperty(name);
    expect(warnings).toContain('cannot measure snapshot: Cannot list s3://backups/p/: S3 is down');
  });

  test('a machine that cannot even be inspected still sends its logs', async () => {
    print('log', 'cannot read the device');
    const telemetry = new Telemetry(node());
    await until(
      'the line',
      () => (telemetry.note(status(0), undefined, { ...spec(), monitoring: CONFIG }), streams.get('agent')?.length),
    );
    expect(streams.get('agent')).toEqual(['cannot read the device']);
  });

  test('a CloudWatch that never answers is asked once for logs and once for metrics', async () => {
    print('log', 'agent started');
    trouble = () => 'silence';
    const machine = node();
    const put = jest.spyOn(machine.logStreams, 'put');
    const telemetry = new Telemetry(machine);
    await until('both requests', () => (telemetry.note(status(0), seen), requests === 2));

    jest.spyOn(machine.logStreams, 'now').mockReturnValue(Date.now() + 600_000);
    for (let round = 0; round < 50; round++) {
      telemetry.note(status(0), seen);
      await new Promise(setImmediate);
    }
    expect(put).toHaveBeenCalledTimes(2);
  });

  test("points are dated by AWS's clock when the machine's is wrong", async () => {
    skewMs = 20 * 60_000;
    const [point] = extractPoints(await sampleOf(new Telemetry(node()), 1));
    expect(Math.abs(point!.timestamp - Date.now() - skewMs)).toBeLessThan(120_000);
  });
});
