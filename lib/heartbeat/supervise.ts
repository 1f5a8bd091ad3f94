import { randomUUID } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../model/errors';
import type { Progress } from '../model/heartbeat/formats';
import { readProgress } from './progress-line';
import type { ReceiptFile } from './receipt';
import { RunningCommand, type Ending } from './running-command';
import type { Worker } from './worker';

export interface Job {
  /** Called once the command has been started, since it takes a while. */
  readonly connect: () => Promise<Worker>;
  readonly command: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  readonly everyMs: number;
  /** The pause between looks while the wait has not begun. */
  readonly retryMs: number;
  readonly graceMs: number;
  readonly patienceMs: number;
  readonly receipt?: ReceiptFile;
  readonly say: (message: string) => void;
}

const PASSED_ON: readonly NodeJS.Signals[] = ['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'];
const CANCELLED: Ending = { code: 1, reason: 'stopped, since the deploy was given up' };

/** Runs a command under a wait, and returns the code to exit with. */
export async function supervise(job: Job): Promise<number> {
  const { receipt, say } = job;
  const earlier = await receipt?.read();
  if (earlier) say(`the command ended earlier, with code ${earlier.code}. Delete ${receipt?.path} to run it again`);
  if (earlier?.reported) return earlier.code;

  const { worker, ending, interrupted } = earlier
    ? { worker: await job.connect(), ending: earlier, interrupted: false }
    : await run(job);
  if (interrupted) {
    say('interrupted, so no outcome is reported. The wait fails unless heartbeats resume in time');
    return ending.code;
  }
  // A full disk is a common reason for failing, and must not keep that failure from being reported.
  const record = async (reported: boolean): Promise<void> =>
    receipt?.write(ending, reported).catch((error: unknown) => say(`cannot write a receipt: ${messageOf(error)}`));
  await record(false);
  if (ending.reason) say(ending.reason);
  try {
    const { outcome } = await worker.conclude({ succeeded: ending.code === 0, reason: ending.reason }, job.patienceMs);
    if (outcome) say(outcome.succeeded ? 'the wait has succeeded' : `the wait has failed: ${outcome.reason}`);
  } catch (error) {
    say(messageOf(error));
    return ending.code || 1;
  }
  await record(true);
  return ending.code;
}

async function run(job: Job): Promise<{ worker: Worker; ending: Ending; interrupted: boolean }> {
  const directory = await mkdtemp(join(tmpdir(), 'cdk-etcd-'));
  const progressFile = join(directory, 'progress');
  await writeFile(progressFile, '');
  const received = new Set<string | undefined>();
  const passOn = (signal: NodeJS.Signals): void => {
    received.add(signal);
    command.signal(signal);
  };
  // Before the command starts, or a signal in between would end the agent and leave the command running.
  for (const signal of PASSED_ON) process.on(signal, passOn);
  const command = new RunningCommand(job.command, { ...job.env, CDK_ETCD_PROGRESS: progressFile });

  const worker = await job.connect().catch(async (error: unknown) => {
    await command.stop(job.graceMs);
    throw error;
  });
  const over = new AbortController();
  const stopped = beatUntil(over.signal, worker, job, progressFile).then(async () => {
    if (over.signal.aborted || worker.standing.is !== 'cancelled') return false;
    job.say('stopping the command');
    await command.stop(job.graceMs);
    return true;
  });
  const ending = await command.ended;
  over.abort();
  for (const signal of PASSED_ON) process.off(signal, passOn);
  await rm(directory, { recursive: true, force: true });
  if (await stopped) return { worker, ending: CANCELLED, interrupted: false };
  // A command that was told to stop has neither failed nor finished, whatever its code: the machine may be rebooting.
  return {
    worker,
    ending,
    interrupted: received.has('SIGTERM') || received.has('SIGINT') || received.has(ending.signal),
  };
}

async function beatUntil(over: AbortSignal, worker: Worker, job: Job, progressFile: string): Promise<void> {
  const runId = randomUUID();
  let progress: Progress = {};
  while (!over.aborted) {
    // The command owns the file and may delete it, which is no reason to stop beating.
    progress = (await readProgress(progressFile).catch(() => undefined)) ?? progress;
    await worker.beat({ ...progress, run: runId });
    if (worker.isFinal) return;
    const pauseMs = worker.standing.is === 'early' ? job.retryMs : job.everyMs;
    await sleep(pauseMs, undefined, { signal: over }).catch(() => undefined);
  }
}
