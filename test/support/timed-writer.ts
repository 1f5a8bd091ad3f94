import { setTimeout as sleep } from 'node:timers/promises';
import { Connection } from '../../lib/etcd/grpc/connection';
import { DATA_METHODS } from '../../lib/etcd/grpc/data-protocol';
import type { EtcdAccess } from './etcd-access';

const PAUSE_MS = 50;
const DEADLINE_MS = 30_000;

interface TimedWrite {
  readonly revision: number;
  readonly sentAtMs: number;
  readonly acknowledgedAtMs: number;
}

export interface Load {
  readonly valueBytes: number;
  /** Compacts at the head this often. */
  readonly compactEveryMs?: number;
}

/** Overwrites one key without a break, and notes when each revision was asked for and acknowledged. */
export class TimedWriter {
  /** Writes for as long as `work` takes. Fails if a write did, since its revision would be unknown. */
  static async during<T>(etcd: EtcdAccess, load: Load, work: (writer: TimedWriter) => Promise<T>): Promise<T> {
    const connection = new Connection({ url: `https://${etcd.addresses()[0]}:2379`, tls: etcd.pems });
    const writer = new TimedWriter();
    const writing = writer.write(connection, load).finally(() => connection.close());
    // Its failure is met below.
    writing.catch(() => undefined);
    try {
      return await work(writer);
    } finally {
      writer.running = false;
      await writing;
    }
  }

  readonly writes: TimedWrite[] = [];
  private running = true;

  /** The last acknowledged one. */
  get revision(): number {
    return this.writes.at(-1)?.revision ?? 0;
  }

  private async write(connection: Connection, { valueBytes, compactEveryMs = Infinity }: Load): Promise<void> {
    const request = { key: Buffer.from('timed'), value: Buffer.alloc(valueBytes, 'x') };
    for (let compactedAtMs = performance.now(); this.running; await sleep(PAUSE_MS)) {
      const sentAtMs = Date.now();
      const { header } = await connection.call(DATA_METHODS.put, request, DEADLINE_MS);
      this.writes.push({ revision: Number(header.revision), sentAtMs, acknowledgedAtMs: Date.now() });
      if (performance.now() - compactedAtMs < compactEveryMs) continue;
      await connection.call(DATA_METHODS.compact, { revision: this.revision }, DEADLINE_MS);
      compactedAtMs = performance.now();
    }
  }
}
