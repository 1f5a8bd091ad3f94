import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../sandbox';
import { ensureTools } from '../sandbox/tools';
import { BUNDLES } from '../support/run';
import { median, type Figure } from './benchmark';
import { openWait, type OpenWait } from './open-wait';

const STARTS = 11;
/** As many as a 3-hour job sends at the default pace. */
const BEATS = 540;
const COMMAND = ['sh', '-c', 'echo "copy 1/2" > "$CDK_ETCD_PROGRESS"; echo started; exec sleep 3600'];

interface Run {
  readonly startSeconds: number;
  readonly firstBeatSeconds: number;
  readonly peakMegabytes: number;
}

/** Runs the agent until it has sent that many heartbeats, then interrupts it, which leaves the wait open. */
async function runAgent(node: string, { sandbox, env }: OpenWait, beats: number, options: string[]): Promise<Run> {
  const earlier = sandbox.calls.length;
  const sent = (): number =>
    sandbox.calls.slice(earlier).filter(({ action, path }) => action === 'PutObject' && path.endsWith('heartbeat.json'))
      .length;
  const receipt = join(sandbox.directory, 'receipt.json');
  const args = [join(BUNDLES, 'cdk-etcd-agent.js'), 'heartbeat', '--once', receipt, ...options, '--', ...COMMAND];
  const began = performance.now();
  const seconds = (): number => (performance.now() - began) / 1000;
  const agent = spawn(node, args, { env, stdio: ['ignore', 'pipe', 'ignore'] });
  const closed = once(agent, 'close');
  try {
    await Promise.race([once(agent.stdout, 'data'), closed]);
    const startSeconds = seconds();
    while (sent() === 0 && seconds() < 60) await sleep(5);
    const firstBeatSeconds = seconds();
    await until(`${beats} heartbeats`, () => sent() >= beats, 60_000 + beats * 500);
    const peakKibibytes = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${agent.pid}/status`, 'utf8'))![1];
    return { startSeconds, firstBeatSeconds, peakMegabytes: (Number(peakKibibytes) * 1024) / 1e6 };
  } finally {
    agent.kill('SIGTERM');
    await closed;
  }
}

async function emptyProgramSeconds(node: string, env: Record<string, string>): Promise<number> {
  const began = performance.now();
  await once(spawn(node, ['/dev/null'], { env, stdio: 'ignore' }), 'close');
  return (performance.now() - began) / 1000;
}

export async function heartbeatAgent(): Promise<Figure[]> {
  const { node24 } = await ensureTools();
  const wait = await openWait();
  try {
    const starts: Run[] = [];
    const empty: number[] = [];
    while (starts.length < STARTS) {
      starts.push(await runAgent(node24, wait, 1, []));
      empty.push(await emptyProgramSeconds(node24, wait.env));
    }
    const long = await runAgent(node24, wait, BEATS, ['--every', '1ms']);
    const peak = Math.max(...[...starts, long].map((run) => run.peakMegabytes));
    return [
      { what: 'Until the command runs', value: median(starts.map((run) => run.startSeconds)), unit: 's', limit: 0.5 },
      { what: 'Until the first heartbeat', value: median(starts.map((run) => run.firstBeatSeconds)), unit: 's' },
      { what: 'Node with an empty program', value: median(empty), unit: 's' },
      { what: `Peak resident, ${BEATS} heartbeats`, value: peak, unit: 'MB', limit: 150 },
    ];
  } finally {
    await wait.stop();
  }
}
