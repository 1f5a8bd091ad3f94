import { setTimeout as sleep } from 'node:timers/promises';
import { Client, credentials } from '@grpc/grpc-js';
import { Writer as ProtobufWriter } from 'protobufjs';
import type { EtcdAccess } from './etcd-access';

const PAUSE_MS = 50;

/** Writes new keys without a break, moving to the next member after a failure, and notes each acknowledgement. */
export class ContinuousWriter {
  readonly acknowledged: string[] = [];
  /** Why each other write failed. */
  readonly refusals: string[] = [];
  private readonly prefix = `writes/${Date.now()}/`;
  private running = true;
  private readonly finished: Promise<void>;

  constructor(private readonly etcd: EtcdAccess) {
    this.finished = this.write();
  }

  async stop(): Promise<void> {
    this.running = false;
    await this.finished;
  }

  /** Stops writing, and returns the acknowledged keys that some member does not have. */
  async lostKeys(): Promise<string[]> {
    await this.stop();
    if (this.acknowledged.length === 0) throw new Error('No write was acknowledged, so none could be lost');
    const lost = new Set<string>();
    for (const address of this.etcd.addresses()) {
      const keys = await this.etcd.etcdctl(['get', this.prefix, '--prefix', '--keys-only'], [address]);
      const present = new Set(keys.split('\n'));
      for (const key of this.acknowledged) if (!present.has(key)) lost.add(key);
    }
    return [...lost];
  }

  private async write(): Promise<void> {
    let [turn, count] = [0, 0];
    while (this.running) {
      const addresses = this.etcd.addresses();
      const client = this.connect(addresses[turn++ % addresses.length]!);
      for (let ok = true; ok && this.running; await sleep(PAUSE_MS)) {
        const key = this.prefix + count++;
        const refusal = await put(client, key);
        ok = refusal === undefined;
        if (refusal === undefined) this.acknowledged.push(key);
        else this.refusals.push(refusal);
      }
      client.close();
    }
  }

  /** Checks the server's certificate against the DNS name, as a user's client does. */
  private connect(address: string): Client {
    const { ca, key, cert } = this.etcd.pems;
    const tls = credentials.createSsl(Buffer.from(ca), Buffer.from(key), Buffer.from(cert));
    const options = { 'grpc.ssl_target_name_override': this.etcd.dnsName, 'grpc.use_local_subchannel_pool': 1 };
    return new Client(`${address}:2379`, tls, { ...options, 'grpc.enable_http_proxy': 0 });
  }
}

function put(client: Client, key: string): Promise<string | undefined> {
  // A PutRequest: field 1 is the key, and field 2 the value.
  const request = Buffer.from(ProtobufWriter.create().uint32(10).string(key).uint32(18).string('x').finish());
  const raw = (bytes: Buffer) => bytes;
  return new Promise((resolve) => {
    const options = { deadline: Date.now() + 1_000 };
    client.makeUnaryRequest('/etcdserverpb.KV/Put', raw, raw, request, options, (error) => resolve(error?.message));
  });
}
