import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { commandLine } from '../../lib/model/shell';
import { until } from '../sandbox';
import { STACK, type ClusterRig } from './cluster-rig';
import { BUNDLES, USER_NODE } from './run';

const PROMPT = 'Type yes: ';
const PATIENCE_MS = 120_000;

/** Runs `restore` with no terminal and no `--yes`. Returns the revision that it would restore, or else all that it said. */
export async function dryRun(rig: ClusterRig, ...args: string[]): Promise<number | string> {
  const { stderr } = await rig.cli('restore', STACK, ...args);
  const revision = /(?:takes it to|holds) revision (\d+).*add --yes/s.exec(stderr)?.[1];
  return revision ? Number(revision) : stderr;
}

export function untilLogged(rig: ClusterRig, revision: number): Promise<unknown> {
  return rig.untilStatus(`the log to reach ${revision}`, ({ lastLogged }) => (lastLogged?.revision ?? 0) >= revision);
}

export interface Prompt {
  /** All that the command printed up to its question. */
  readonly warning: string;
  /** Waits for the command to end. `output` is what it printed after its question. */
  answer(text: string): Promise<{ code: number; output: string }>;
}

/** Runs `restore` on a terminal, which util-linux's `script` provides, and calls `work` once it asks. */
export async function atRestorePrompt<T>(
  rig: ClusterRig,
  args: readonly string[],
  work: (prompt: Prompt) => Promise<T>,
): Promise<T> {
  const command = commandLine([USER_NODE, join(BUNDLES, 'cdk-etcd.js'), 'restore', STACK, ...args]);
  const child = spawn('script', ['--quiet', '--return', '--command', `exec ${command}`, '/dev/null'], {
    env: { PATH: process.env.PATH, ...rig.sandbox.env },
  });
  const ended = once(child, 'close');
  let printed = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (printed += text));
  const answer: Prompt['answer'] = async (text) => {
    child.stdin.write(`${text}\n`);
    const [code] = await ended;
    return { code, output: printed.slice(printed.indexOf(PROMPT)) };
  };
  try {
    await until('restore to ask', () => printed.includes(PROMPT) || child.exitCode !== null, PATIENCE_MS);
    if (child.exitCode !== null) throw new Error(`restore exited with ${child.exitCode}:\n${printed}`);
    return await work({ warning: printed, answer });
  } finally {
    child.kill();
    await ended;
  }
}
