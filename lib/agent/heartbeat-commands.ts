import { Command, type Option } from 'commander';
import { timeOption, waitOption } from '../heartbeat/arguments';
import { parseProgress } from '../heartbeat/progress-line';
import { ReceiptFile } from '../heartbeat/receipt';
import { supervise } from '../heartbeat/supervise';
import type { Verdict } from '../model/heartbeat/formats';
import { Worker } from '../heartbeat/worker';
import { formatWaitAddress, formatWorkerAddress, type WorkerAddress } from '../model/heartbeat/wait-address';

interface WorkerFlags {
  readonly wait: WorkerAddress;
  readonly region?: string;
  readonly profile?: string;
  readonly json?: boolean;
}

interface ConcludingFlags extends WorkerFlags {
  readonly giveUpAfter: number;
}

interface HeartbeatFlags extends ConcludingFlags {
  readonly every: number;
  readonly grace: number;
  readonly once?: string;
}

const RETRY_MS = 3_000;

function workerCommand(name: string): Command {
  return new Command(name)
    .addOption(waitOption())
    .option('--json', 'print JSON')
    .option('--region <region>', 'the AWS Region')
    .option('--profile <name>', 'the AWS profile');
}

function patienceOption(): Option {
  return timeOption('--give-up-after', 'how long to keep trying to report the outcome', '1h');
}

/** On standard error, since standard output is the command's. */
function speaker({ json }: WorkerFlags): (message: string) => void {
  return (message) => console.error(json ? JSON.stringify({ message }) : `cdk-etcd-agent: ${message}`);
}

async function workerFor(flags: WorkerFlags, retryMs = RETRY_MS): Promise<Worker> {
  // Loaded here, so that a command starts without waiting for the SDK.
  const { connectToWait } = await import('./wait-connection');
  return new Worker(connectToWait(flags.wait, flags), { inputs: flags.wait.inputs, retryMs, say: speaker(flags) });
}

export function heartbeatCommand(): Command {
  return workerCommand('heartbeat')
    .summary('run a command, send heartbeats while it lives, and report how it ended')
    .description(
      "Run a command under a wait, and exit with its code. It can write a line such as 'copy 3/10' to the file " +
        'that $CDK_ETCD_PROGRESS names. It is stopped if the stack rolls back.',
    )
    .usage('[options] -- <command...>')
    .argument('<command...>', 'the program and its arguments')
    .addOption(timeOption('--every', 'the time between heartbeats', '20s'))
    .addOption(timeOption('--grace', 'the time between SIGTERM and SIGKILL when the stack rolls back', '30s'))
    .addOption(patienceOption())
    .option('--once <file>', 'record here that the command has ended, and do not run it again')
    .passThroughOptions()
    .action(async (command: string[], flags: HeartbeatFlags, self: Command) => {
      if (!command[0]) self.error('error: the name of the command is empty');
      // A reader that goes away, such as a closed terminal, must not take the heartbeats with it.
      process.stderr.on('error', () => undefined);
      const { wait, once } = flags;
      const address = wait.inputs ? formatWorkerAddress(wait, wait.inputs) : formatWaitAddress(wait);
      const retryMs = Math.min(flags.every, RETRY_MS);
      process.exitCode = await supervise({
        connect: () => workerFor(flags, retryMs),
        command,
        env: { ...process.env, CDK_ETCD_WAIT: address },
        everyMs: flags.every,
        retryMs,
        graceMs: flags.grace,
        patienceMs: flags.giveUpAfter,
        receipt: once ? new ReceiptFile(once, wait.inputs) : undefined,
        say: speaker(flags),
      });
    });
}

export function beatCommand(): Command {
  return workerCommand('beat')
    .summary('send one heartbeat')
    .description('Send one heartbeat. Exits 1 only if the stack is rolling back, and the work should stop.')
    .argument('[progress...]', "the phase and how far it is, such as 'copy 3/10'")
    .action(async (words: string[], flags: WorkerFlags) => {
      const worker = await workerFor(flags);
      const sent = await worker.beat(parseProgress(words.join(' ')));
      if (flags.json) console.log(JSON.stringify({ sent, standing: worker.standing.is }));
      if (worker.standing.is === 'cancelled') process.exitCode = 1;
    });
}

export function succeedCommand(): Command {
  return workerCommand('succeed')
    .summary('report that the work is done')
    .description('Report that the work is done. Exits 1 if the wait has already failed.')
    .addOption(patienceOption())
    .action((flags: ConcludingFlags) => conclude(flags, { succeeded: true }));
}

export function failCommand(): Command {
  return workerCommand('fail')
    .summary('report that the work has failed')
    .description('Report that the work has failed. Exits 1 if the wait has already succeeded.')
    .argument('<reason...>', "its first 58 characters appear in the stack's events")
    .addOption(patienceOption())
    .action((words: string[], flags: ConcludingFlags) =>
      conclude(flags, { succeeded: false, reason: words.join(' ').trim() || 'failed' }),
    );
}

async function conclude(flags: ConcludingFlags, verdict: Verdict): Promise<void> {
  const worker = await workerFor(flags);
  const { standing, outcome } = await worker.conclude(verdict, flags.giveUpAfter);
  const { succeeded = null, reason = null } = outcome ?? {};
  if (flags.json) console.log(JSON.stringify({ standing: standing.is, succeeded, reason }));
  if (outcome && succeeded !== verdict.succeeded) {
    throw new Error(succeeded ? 'The wait has already succeeded.' : `The wait has already failed: ${reason}`);
  }
  if (standing.is === 'cancelled' && verdict.succeeded) process.exitCode = 1;
}
