import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { EtcdClient } from '../../lib/etcd/client';
import { Database } from '../../lib/etcd/database';
import { currentRevision } from '../../lib/etcd/kv';
import { Lookout } from '../../lib/history/lookout';
import { Shipment } from '../../lib/history/shipment';
import type { Manifest } from '../../lib/model/snapshots/manifest';
import { Catalogue } from '../../lib/snapshots/catalogue';
import { ChangeLog } from '../../lib/snapshots/change-log';
import { Directory } from '../../lib/snapshots/directory';
import type { Store } from '../../lib/snapshots/store';
import { snapshot } from '../model/snapshots/examples';
import { until } from '../sandbox/until';
import { EtcdData } from './etcd-data';
import type { LocalEtcd } from './local-etcd';

/** Backs an etcd up as a member would, with the shipped code and an age key. By default to a directory. */
export class LoggedEtcd {
  readonly data: EtcdData;
  readonly log: ChangeLog;
  private shipped = 0;
  private stopShipping = async () => {};

  /** It has a first snapshot, and is shipping. */
  static async start(etcd: LocalEtcd, store: Store = new Directory(join(etcd.directory, 'backups')), maxDelayMs = 100) {
    const identity = await generateX25519Identity();
    const logged = new LoggedEtcd(etcd, store, identity, [await identityToRecipient(identity)], maxDelayMs);
    writeFileSync(logged.keyFile, identity);
    await logged.ship((await logged.snapshot()).manifest.revision);
    return logged;
  }

  private constructor(
    readonly etcd: LocalEtcd,
    readonly store: Store,
    readonly identity: string,
    private readonly recipients: string[],
    private readonly maxDelayMs: number,
  ) {
    this.data = new EtcdData(etcd);
    this.log = new ChangeLog(store, '');
  }

  get keyFile(): string {
    return join(this.etcd.directory, 'key.txt');
  }

  get location(): string {
    return this.store.url('');
  }

  async snapshot(more: Partial<Manifest> = {}) {
    const client = new EtcdClient(this.etcd.target);
    const [createdAt, clusterId, revision] = [
      new Date().toISOString(),
      await this.data.id(),
      await currentRevision(this.data),
    ];
    const origin = {
      createdAt,
      clusterId,
      revision,
      encryptedTo: this.recipients,
      etcdVersion: this.etcd.build.version,
      ...more,
    };
    const revisionNow = () => currentRevision(this.data);
    return new Catalogue(this.store, '')
      .publish(client.snapshot(60_000), this.recipients, snapshot(0, origin).manifest, { revisionNow })
      .finally(() => client.close());
  }

  /** All that has been written so far. */
  async untilShipped(): Promise<number> {
    const revision = await currentRevision(this.data);
    await until('the log', () => this.shipped >= revision, 600_000);
    return revision;
  }

  async stop(): Promise<void> {
    await this.stopShipping();
    this.data.close();
  }

  private async ship(after: number): Promise<void> {
    const { data: cluster, log, maxDelayMs } = this;
    const [clusterId, stopping] = [await cluster.id(), new AbortController()];
    const lookout = new Lookout(clusterId, Database.inDataDirectory(this.etcd.dataDirectory));
    const looking = lookout.run(cluster, stopping.signal);
    await until('a first look', () => lookout.journal.last);
    const onShipped = (revision: number) => void (this.shipped = revision);
    const destination = { log, clusterId, recipients: async () => this.recipients };
    const shipment = new Shipment(
      { ...destination, cluster, lookout, maxDelayMs, standsIn: false, onShipped, onGap() {} },
      after,
    );
    const running = shipment.run();
    this.shipped = after;
    this.stopShipping = async () => {
      shipment.stop();
      await running.finally(() => stopping.abort());
      await looking;
    };
  }
}
