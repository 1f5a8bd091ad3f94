import { closeSync, mkdtempSync, openSync, readSync, rmSync, writeFile } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../model/errors';

/** A temporary file with no name. So no other user can open it, and it goes with the process, however that ends. */
export class Spool {
  readonly descriptor: number;
  private bytes = 0;

  constructor() {
    const directory = mkdtempSync(join(tmpdir(), 'cdk-etcd-'));
    try {
      this.descriptor = openSync(join(directory, 'spool'), 'ax+', 0o600);
    } finally {
      rmSync(directory, { recursive: true });
    }
  }

  /** Returns where they begin. */
  async append(bytes: Uint8Array): Promise<number> {
    await promisify(writeFile)(this.descriptor, bytes).catch((error: unknown) => {
      throw new Error(`Cannot hold the database in ${tmpdir()}: ${messageOf(error)}. Set TMPDIR to a place with room.`);
    });
    return (this.bytes += bytes.length) - bytes.length;
  }

  /** Each is written while the next is being made. */
  async appendAll(chunks: AsyncIterable<Uint8Array>): Promise<void> {
    let writing: Promise<unknown> | undefined;
    try {
      for await (const chunk of chunks) {
        await writing;
        writing = this.append(chunk);
        // Its failure is met above or below.
        writing.catch(() => undefined);
      }
    } finally {
      await writing;
    }
  }

  read(at: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    if (readSync(this.descriptor, bytes, 0, length, at) < length) throw new Error('a temporary file is cut short');
    return bytes;
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
