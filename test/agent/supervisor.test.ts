import { SYSTEM_CLOCK } from '../../lib/agent/clock';
import { stopped } from '../../lib/agent/jobs/tools';
import { Supervisor, type Work } from '../../lib/agent/supervisor';
import type { JobRule, JobType } from '../../lib/model/agent/supervision';

const HOUR_MS = 3_600_000;

/** One kind of job. A round reads the news, matches the duty, and lets the job run. */
function supervise(work: Work<JobType>, rule: Partial<JobRule> = {}) {
  const seen = { nowMs: 0, starts: 0, wakes: 0, pauses: [] as number[], warnings: [] as string[] };
  const jobs = new Supervisor<{ job: JobType }>(
    { job: { what: 'work', deadlineMs: HOUR_MS, ...rule } },
    { job: (terms, tools) => (seen.starts++, work(terms, tools)) },
    {
      clock: {
        ...SYSTEM_CLOCK,
        now: () => ({ steadyMs: seen.nowMs, wallMs: 0 }),
        sleep: async (ms) => void seen.pauses.push(ms),
      },
      log: { ongoing: (_, __, message) => void seen.warnings.push(message) },
      wake: () => seen.wakes++,
    },
  );
  const round = async (key?: string, terms?: unknown) => {
    const news = jobs.news();
    jobs.match({ job: key === undefined ? undefined : { key, terms } });
    await new Promise(setImmediate);
    return news;
  };
  return { seen, jobs, round };
}

const untilStopped: Work<JobType> = (_, { signal }) => stopped(signal).then(() => signal.throwIfAborted());

test('an end is told once, and the next job waits for that', async () => {
  const { seen, jobs, round } = supervise(async () => 'result', { isAwaited: true });
  await round('a');
  jobs.match({ job: { key: 'a', terms: 0 } });
  expect(seen).toMatchObject({ starts: 1, wakes: 1 });

  expect((await round()).ended.job).toMatchObject({ key: 'a', isDone: true, result: 'result' });
  expect(await round()).toEqual({ running: {}, ended: {} });
});

test('another key stops the job, which is no failure, and begins only once that has ended', async () => {
  const { seen, round } = supervise(untilStopped);
  await round('a');
  await round('b');
  expect(seen.starts).toBe(1);

  expect((await round('b')).ended.job).toMatchObject({ key: 'a', isStopping: true, failure: undefined });
  expect(seen).toMatchObject({ starts: 2, warnings: [] });
});

test('past its deadline a job is stopped, and has failed', async () => {
  const { seen, round } = supervise(untilStopped);
  await round('a');
  seen.nowMs = HOUR_MS + 1;
  await round('a');

  expect((await round()).ended.job?.failure?.reason).toBe('it took too long');
  expect(seen.warnings).toEqual(['cannot work: it took too long']);
});

test('a deadline holds through rounds that give no duties', async () => {
  const { seen, jobs, round } = supervise(untilStopped);
  await round('a');
  seen.nowMs = HOUR_MS + 1;

  jobs.stopOverdue();
  await new Promise(setImmediate);

  expect(jobs.news().ended.job?.failure?.reason).toBe('it took too long');
});

test('one that ignores its signal is found to be stuck', async () => {
  const { seen, jobs, round } = supervise(() => new Promise(() => undefined));
  await round('a');
  await round();
  expect(jobs.stuck).toBeUndefined();

  seen.nowMs = HOUR_MS;

  expect(jobs.stuck).toBe('job');
});

test('a job hears of new terms under its key, and shows its progress', async () => {
  const { round } = supervise((_, { show, until }) => (show(() => 'waiting'), until((terms) => terms === 'go')));
  await round('a', 'wait');

  expect((await round('a', 'go')).running.job?.progress).toBe('waiting');
  expect((await round()).ended.job?.result).toBe('go');
});

test('a job that retries backs off until it succeeds, and is then not repeated under its key', async () => {
  let failures = 4;
  const { seen, round } = supervise(async () => (failures-- > 0 ? Promise.reject(new Error('no')) : 0), {
    retriesWithinMs: 1_000,
  });
  for (let rounds = 0; rounds < 3; rounds++) await round('a');
  expect(seen).toMatchObject({ starts: 5, pauses: [250, 500, 1_000, 1_000] });

  await round('b');

  expect(seen.starts).toBe(6);
});
