import { setTimeout as sleep } from 'node:timers/promises';
import { Connection } from '../../lib/etcd/grpc/connection';
import { DATA_METHODS } from '../../lib/etcd/grpc/data-protocol';
import { PORTS } from '../../lib/model/layout';
import { until } from '../sandbox/until';
import type { EtcdAccess } from './etcd-access';

export interface Acknowledged {
  readonly key: string;
  readonly revision: number;
  readonly address: string;
  readonly atMs: number;
}

/** A client that knows both sites' members, and writes to whichever takes it. */
export class RoamingWriter {
  readonly acknowledged: Acknowledged[] = [];
  private isRunning = true;
  private readonly finished: Promise<void>;

  constructor(addresses: readonly string[], pems: EtcdAccess['pems']) {
    this.finished = this.write(addresses, pems);
  }

  async stop(): Promise<void> {
    this.isRunning = false;
    await this.finished;
  }

  /** Until a write that begins after this call has been acknowledged at one of these. */
  async untilWritesTo(addresses: readonly string[]): Promise<void> {
    const from = this.acknowledged.length + 1;
    await until(
      'a write',
      () => this.acknowledged.slice(from).some(({ address }) => addresses.includes(address)),
      120_000,
    );
  }

  /** Between the last write to one site and the first to the other, each time that it moved. */
  pausesMs(oneSite: readonly string[]): number[] {
    return this.acknowledged.flatMap((write, index) => {
      const before = this.acknowledged[index - 1];
      return before && oneSite.includes(before.address) !== oneSite.includes(write.address)
        ? write.atMs - before.atMs
        : [];
    });
  }

  private async write(addresses: readonly string[], tls: EtcdAccess['pems']): Promise<void> {
    for (let [turn, count] = [0, 0]; this.isRunning; turn++) {
      const address = addresses[turn % addresses.length]!;
      const connection = new Connection({ url: `https://${address}:${PORTS.client}`, tls });
      for (let isTaken = true; isTaken && this.isRunning; await sleep(30)) {
        const key = `/roaming/${count++}`;
        const reply = await connection
          .call(DATA_METHODS.put, { key: Buffer.from(key), value: Buffer.from(address) }, 1_000)
          .catch(() => undefined);
        if (reply) this.acknowledged.push({ key, revision: Number(reply.header.revision), address, atMs: Date.now() });
        isTaken = reply !== undefined;
      }
      connection.close();
    }
  }
}
