import { closeSync, existsSync, openSync, readFileSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { LogLine, LogPage, MachineLogs } from '../../lib/agent/machine-logs';

const FILES = { agent: 'log', etcd: 'etcd.log' } as const;

/** What the journal is to a real machine: the two files that a process-tier machine's programs print to. */
export class FileLogs implements MachineLogs {
  private readonly cursorFile: string;

  constructor(private readonly directory: string) {
    this.cursorFile = join(directory, 'log-cursor');
  }

  async read(bytes: number): Promise<LogPage> {
    const offsets = JSON.parse((existsSync(this.cursorFile) && readFileSync(this.cursorFile, 'utf8')) || '{}');
    const lines: LogLine[] = [];
    for (const source of ['agent', 'etcd'] as const) {
      const text = this.wholeLines(FILES[source], offsets[source] ?? 0, bytes);
      offsets[source] = (offsets[source] ?? 0) + text.length;
      bytes -= text.length;
      const messages = text.toString().split('\n').slice(0, -1);
      lines.push(...messages.map((message) => ({ source, timestamp: Date.now(), message })));
    }
    return { lines, commit: async () => writeFileSync(this.cursorFile, JSON.stringify(offsets)) };
  }

  private wholeLines(name: string, offset: number, bytes: number): Buffer {
    const path = join(this.directory, name);
    if (!existsSync(path)) return Buffer.alloc(0);
    const [file, buffer] = [openSync(path, 'r'), Buffer.allocUnsafe(bytes)];
    const read = buffer.subarray(0, readSync(file, buffer, 0, bytes, offset));
    closeSync(file);
    return read.subarray(0, read.lastIndexOf('\n') + 1);
  }
}
