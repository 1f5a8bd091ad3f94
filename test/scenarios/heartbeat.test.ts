import { Duration, type App } from 'aws-cdk-lib';
import { until, type Call, type CdkResult } from '../sandbox';
import { deploy, failureReasons } from '../support/deploy';
import { AGENT, Jobs, jobStack } from '../support/heartbeat-jobs';
import { LONG_RUN } from '../support/long-run';
import { cdkEtcd, run, USER_NODE, type Finished } from '../support/run';

jest.setTimeout(300_000);

const HOUR = 60;
const FAILING = ['Killed', 'Absent', 'Stalled'];

const READINGS = (['refused', 'lost', 'kept'] as const).slice(0, LONG_RUN ? 3 : 1);

describe.each(READINGS)('when early signals are %s', (earlySignals) => {
  const jobs = new Jobs();
  // Checking every minute is slow, so only the shorter of the long jobs has that, and once in the long run.
  const hours3 = {
    timeout: Duration.hours(4),
    checkEveryMinutes: LONG_RUN && earlySignals === 'refused' ? undefined : 30,
  };
  const hours20 = { timeout: Duration.hours(24), checkEveryMinutes: 30 };
  const changing = (version: string) => (app: App) =>
    jobStack(app, 'Changing', { inputs: { version }, checkEveryMinutes: 1440 });
  const agent = (name: string, ...args: string[]): Promise<Finished> =>
    run(USER_NODE, [AGENT, ...args], { ...jobs.sandbox.env, CDK_ETCD_WAIT: jobs.address(name) });
  let firstDeploy: Promise<CdkResult>;

  beforeAll(async () => {
    await jobs.start({ earlySignals });
    await jobs.addExports(250);
    const build = (app: App): void => {
      jobStack(app, 'Killed', { heartbeatTimeout: Duration.minutes(5) });
      jobStack(app, 'Absent', { heartbeatTimeout: Duration.minutes(5), neverStarts: true });
      jobStack(app, 'Stalled', { progressTimeout: Duration.minutes(5) });
      jobStack(app, 'Hours3', { ...hours3, heartbeatTimeout: Duration.hours(1) });
      jobStack(app, 'Hours20', hours20);
      changing('A')(app);
    };
    firstDeploy = deploy(jobs.sandbox, build, '--all', '--concurrency', '6');
    await Promise.all([...FAILING, 'Hours3', 'Hours20', 'Changing'].map((name) => jobs.waiting(name)));
    await jobs.heartbeats('Changing');
    jobs.tell('Changing', 'exit 0');
    await jobs.reaches('Changing', 'CREATE_COMPLETE');
  });
  afterAll(() => jobs.sandbox.stop());

  test('a killed, a never-started and a stalled worker fail their stacks within the limit plus 2 minutes', async () => {
    const { sandbox } = jobs;
    await jobs.heartbeats('Killed', 'Stalled');
    const troubleAtMs = sandbox.clock.now().getTime();
    await sandbox.kill(jobs.machine('Killed').instanceId);
    await jobs.reports('Stalled', 'index 1/4');
    // The next one may have been made before that.
    await jobs.heartbeats('Stalled');

    const isWaiting = (name: string): boolean => jobs.status(name) === 'CREATE_IN_PROGRESS';
    for (let minute = 0; minute < 8 && FAILING.some(isWaiting); minute++) {
      await jobs.heartbeats('Stalled');
      await sandbox.clock.advance(60_000);
    }

    expect(FAILING.map((name) => failureReasons(sandbox, name))).toEqual([
      [expect.stringContaining('heartbeats stopped for 5 min: copy')],
      [expect.stringContaining('no heartbeat in 5 min: the worker never started')],
      [expect.stringContaining('stalled: index')],
    ]);
    for (const name of FAILING) {
      const sinceMs = name === 'Absent' ? await jobs.waitEventMs(name, 'CREATE_IN_PROGRESS') : troubleAtMs;
      const minutes = ((await jobs.waitEventMs(name, 'CREATE_FAILED')) - sinceMs) / 60_000;
      // The last heartbeat came a moment before the kill.
      expect(minutes).toBeGreaterThan(4.9);
      expect(minutes).toBeLessThanOrEqual(7);
    }
    await Promise.all(FAILING.map((name) => jobs.reaches(name, 'ROLLBACK_COMPLETE')));
    const watched = await cdkEtcd(sandbox.env, 'watch', 'Stalled');
    expect(watched).toMatchObject({ code: 1, stdout: expect.stringMatching(/^Stalled failed .*stalled: index/) });
  });

  test('a job of 3 hours succeeds, through throttling, an outage and a reboot', async () => {
    const { sandbox } = jobs;
    const { instanceId, roleName, machine } = jobs.machine('Hours3');
    const outages = [
      { service: 'cloudformation', status: 400, code: 'Throttling', noticed: 'cannot check the wait' },
      { service: 's3', status: 503, code: 'SlowDown', noticed: 'cannot send a heartbeat' },
    ];
    for (const { service, noticed, ...fault } of outages) {
      const end = sandbox.failRequests((call) => call.service === service && call.principal === roleName, fault);
      await until(`the agent to say '${noticed}'`, async () => (await machine.log()).includes(noticed));
      end();
    }
    await sandbox.reboot(instanceId);
    await until('the job to start again', () => jobs.starts('Hours3') === 2);

    await jobs.pass(3 * HOUR, 45, 'Hours3', 'Hours20');
    expect(jobs.status('Hours3')).toBe('CREATE_IN_PROGRESS');
    jobs.tell('Hours3', 'exit 0');
    await jobs.reaches('Hours3', 'CREATE_COMPLETE');
    // Or its watchdog would go on running through the hours to come.
    await jobs.remove('Hours3');
  });

  test('a job of 20 hours succeeds, and watch follows it to the end', async () => {
    const { sandbox } = jobs;
    await jobs.pass(17 * HOUR, 120, 'Hours20');
    expect(jobs.status('Hours20')).toBe('CREATE_IN_PROGRESS');

    const earlier = sandbox.calls.length;
    const watching = cdkEtcd(sandbox.env, 'watch', ' Hours20 ', '--json', '--every', '200ms');
    const looks = () =>
      sandbox.calls.slice(earlier).filter(({ principal, path }) => principal === 'operator' && /heartbeat/.test(path));
    await until('watch to look twice', () => looks().length >= 2);
    const throttled = (call: Call): boolean => call.principal === 'operator' && call.action === 'ListStackResources';
    const before = sandbox.calls.filter(throttled).length;
    const endThrottling = sandbox.failRequests(throttled, { status: 400, code: 'Throttling' });
    await until("watch to outlast the SDK's retries", () => sandbox.calls.filter(throttled).length > before + 3);
    endThrottling();
    jobs.tell('Hours20', 'exit 0');

    const { code, stdout } = await watching;
    const lines = stdout.trim().split('\n');
    expect(JSON.parse(lines[0]!).waits).toMatchObject([
      { name: 'Job', phase: 'copy', done: 3, total: 10, reason: null },
    ]);
    expect(JSON.parse(lines.at(-1)!)).toEqual({
      stack: 'Hours20',
      stackStatus: 'CREATE_COMPLETE',
      succeeded: true,
      reason: null,
    });
    expect(code).toBe(0);
    expect(sandbox.stack('Hours20')!.events.filter(({ reason }) => reason?.includes('still-working'))).toHaveLength(1);
    expect((await firstDeploy).output).toContain('the worker never started');
  });

  test('a failed deploy stops its other workers, and gives the exit code and the last error line', async () => {
    const deploying = deploy(jobs.sandbox, changing('B'));
    await jobs.waiting('Changing');
    await jobs.heartbeats('Changing');
    const earlier = jobs.sandbox.calls.length;
    const bystander = agent('Changing', 'heartbeat', '--every', '0.2s', '--', 'sh', '-c', 'sleep 300 & wait');
    await until('the second worker to beat', () =>
      jobs.sandbox.calls
        .slice(earlier)
        .some(({ principal, action }) => principal === 'operator' && action === 'PutObject'),
    );
    jobs.tell('Changing', 'echo "no such table" >&2; exit 7');

    // Its output closes only once the whole process group has gone.
    expect(await bystander).toMatchObject({ code: 1, stderr: expect.stringContaining('stopping the command') });
    expect(await deploying).toMatchObject({ code: 1, output: expect.stringContaining('exit 7: no such table') });
    expect(jobs.status('Changing')).toBe('UPDATE_ROLLBACK_COMPLETE');
    expect(jobs.sandbox.lambdaLogs()).toContain('exit 7: no such table');
  });

  test('the retry waits afresh, and a worker with the earlier inputs cannot end it', async () => {
    const [original] = jobs.sandbox
      .instances()
      .filter(({ tags }) => tags['aws:cloudformation:stack-name'] === 'Changing');
    const deploying = deploy(jobs.sandbox, changing('B'));
    await jobs.waiting('Changing');
    await jobs.heartbeats('Changing');

    const stale = await agent('Changing', 'succeed', '--wait', jobs.addresses.get(original!.instanceId)!);
    expect(stale).toMatchObject({ code: 0, stderr: expect.stringContaining('the wait is for other inputs') });
    const beat = await agent('Changing', 'beat', '--json', 'index', '50%');
    expect(JSON.parse(beat.stdout)).toEqual({ sent: true, standing: 'awaited' });
    expect(jobs.status('Changing')).toBe('UPDATE_IN_PROGRESS');

    expect((await agent('Changing', 'succeed')).code).toBe(0);
    expect((await deploying).code).toBe(0);
    expect(jobs.starts('Changing')).toBe(3);
  });

  test('going back to the first inputs waits afresh, and then an idle stack leaves work alone', async () => {
    const deploying = deploy(jobs.sandbox, changing('A'));
    await jobs.waiting('Changing');
    await jobs.heartbeats('Changing');
    expect([jobs.status('Changing'), jobs.starts('Changing')]).toEqual(['UPDATE_IN_PROGRESS', 4]);
    jobs.tell('Changing', 'exit 0');
    expect((await deploying).code).toBe(0);

    const idle = await Promise.all([
      agent('Changing', 'heartbeat', '--', 'sh', '-c', 'echo out; exit 5'),
      agent('Changing', 'fail', 'too late'),
    ]);
    expect(idle).toMatchObject([{ code: 5, stdout: 'out\n' }, { code: 0 }]);
    expect(jobs.status('Changing')).toBe('UPDATE_COMPLETE');
  });
});
