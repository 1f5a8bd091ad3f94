import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import * as z from 'zod';
import { ifExists, writeWholeFile } from '../../os/files';
import type { LogLine, LogPage, MachineLogs } from '../machine-logs';
import { ETCD_UNIT } from './etcd-unit';

const AGENT_UNIT = 'cdk-etcd-agent.service';
/** On the root disk, as the journal is: the data volume moves on to machines that have another. */
const CURSOR_PATH = '/var/lib/cdk-etcd-log-cursor';
const DEADLINE_MS = 20_000;

const Entry = z.object({
  __CURSOR: z.string(),
  __REALTIME_TIMESTAMP: z.coerce.number(),
  /** Bytes, if it is not printable UTF-8. */
  MESSAGE: z.union([z.string(), z.array(z.number())]).catch(''),
  _SYSTEMD_UNIT: z.unknown().optional(),
  /** What a remark of systemd's is about. */
  UNIT: z.unknown().optional(),
});

/** systemd's journal, which also has what a crashing agent printed last. */
export class Journal implements MachineLogs {
  async read(bytes: number): Promise<LogPage> {
    const saved = (await ifExists(readFile(CURSOR_PATH, 'utf8')))?.trim();
    // journalctl refuses a damaged cursor, and sending lines twice is better than never sending any.
    const after = saved && /^s=\w+(;\w=\w+)+$/.test(saved) ? [`--after-cursor=${saved}`] : [];
    const format = ['--output=json', '--output-fields=MESSAGE,_SYSTEMD_UNIT,UNIT', '--all', '--no-pager', '--quiet'];
    const child = spawn('journalctl', [`--unit=${AGENT_UNIT}`, `--unit=${ETCD_UNIT}`, ...format, ...after], {
      stdio: ['ignore', 'pipe', 'ignore'],
      timeout: DEADLINE_MS,
    });
    await once(child, 'spawn');
    const exited = once(child, 'exit');

    const lines: LogLine[] = [];
    let cursor: string | undefined;
    try {
      for await (const text of createInterface({ input: child.stdout })) {
        const entry = Entry.parse(JSON.parse(text));
        lines.push(lineOf(entry));
        cursor = entry.__CURSOR;
        if ((bytes -= text.length) <= 0) break;
      }
      if (lines.length === 0 && (await exited)[0] !== 0) throw new Error('journalctl failed');
    } finally {
      child.kill();
      child.stdout.destroy();
    }
    return { lines, commit: () => (cursor ? writeWholeFile(CURSOR_PATH, cursor) : Promise.resolve()) };
  }
}

function lineOf({ __REALTIME_TIMESTAMP, MESSAGE, _SYSTEMD_UNIT, UNIT }: z.infer<typeof Entry>): LogLine {
  return {
    source: [_SYSTEMD_UNIT, UNIT].includes(ETCD_UNIT) ? 'etcd' : 'agent',
    timestamp: Math.floor(__REALTIME_TIMESTAMP / 1000),
    message: typeof MESSAGE === 'string' ? MESSAGE : Buffer.from(MESSAGE).toString(),
  };
}
