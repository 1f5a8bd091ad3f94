import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { ProcessGroup } from '../sandbox/support/process-group';
import type { Commands, Message, News, Settings } from './agent/protocol';

/** A restore that hangs must fail with its history's story, and not as a test that timed out. */
const PATIENCE_MS = 3 * 60_000;

export interface Program {
  readonly file: string;
  readonly env: Readonly<Record<string, string>>;
}

/** `env` points it at the sandbox. */
export function bundleAgent(directory: string, env: Program['env']): Program {
  const file = join(directory, 'history-agent.js');
  buildSync({
    entryPoints: [join(__dirname, 'agent/main.ts')],
    outfile: file,
    bundle: true,
    platform: 'node',
    mainFields: ['module', 'main'],
    supported: { 'dynamic-import': false },
  });
  return { file, env: { ...env, TMPDIR: directory, NODE_COMPILE_CACHE: join(directory, 'compiled') } };
}

/** One life of an agent. */
export class AgentProcess {
  /** Set if it ended without being killed. */
  crash?: string;
  private readonly group: ProcessGroup;
  private readonly waiting = new Map<number, (reply: { result?: unknown; error?: string }) => void>();
  private orders = 0;
  private isKilled = false;

  constructor({ file, env }: Program, settings: Settings, onNews: (news: News) => void) {
    const args = [file, JSON.stringify(settings)];
    this.group = new ProcessGroup(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
    let printed = '';
    this.group.leader.stderr!.on('data', (chunk) => (printed += chunk));
    this.group.leader.on('message', (message: Message) => {
      if (message.kind === 'reply') this.waiting.get(message.id)!(message);
      else onNews(message);
    });
    this.group.leader.on('close', () => {
      if (!this.isKilled) this.crash = `An agent crashed: ${printed.slice(-2000)}`;
      for (const answer of this.waiting.values()) answer({ error: this.crash ?? 'The agent was killed.' });
    });
  }

  ask<Name extends keyof Commands>(command: Name, ...[argument]: Parameters<Commands[Name]>) {
    return new Promise<Awaited<ReturnType<Commands[Name]>>>((resolve, reject) => {
      const id = this.orders++;
      setTimeout(() => reject(new Error(`No answer to ${command}.`)), PATIENCE_MS).unref();
      this.waiting.set(id, ({ result, error }) => (error ? reject(new Error(error)) : resolve(result as never)));
      this.group.leader.send(
        { id, command, argument },
        (error) => error && reject(new Error(this.crash ?? `${error}`)),
      );
    });
  }

  freeze(): void {
    this.group.leader.kill('SIGSTOP');
  }

  thaw(): void {
    this.group.leader.kill('SIGCONT');
  }

  kill(): Promise<void> {
    this.isKilled = true;
    return this.group.kill();
  }
}
