import { join } from 'node:path';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { EtcdClient } from '../../lib/etcd/client';
import { Database } from '../../lib/etcd/database';
import { Lookout } from '../../lib/history/lookout';
import { PointInTime } from '../../lib/history/point-in-time';
import { replayOnto } from '../../lib/history/replay-onto';
import { Shipment } from '../../lib/history/shipment';
import { Catalogue } from '../../lib/snapshots/catalogue';
import { ChangeLog } from '../../lib/snapshots/change-log';
import { Directory } from '../../lib/snapshots/directory';
import { saveSnapshotFile } from '../../lib/snapshots/source';
import { snapshot } from '../model/snapshots/examples';
import { EtcdData } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';
import { baselineEntry } from './baseline-data';
import type { Figure } from './benchmark';

const REVISIONS = 100_000;
const WRITERS = 50;

/** A point-in-time restore's replay, from encrypted segments to the snapshot that has them all. */
export async function replay(): Promise<Figure[]> {
  const etcd = await LocalEtcd.start({ flags: ['--unsafe-no-fsync'] });
  const [cluster, client] = [new EtcdData(etcd), new EtcdClient(etcd.target)];
  try {
    const identity = await generateX25519Identity();
    const recipients = [await identityToRecipient(identity)];
    const [store, clusterId] = [new Directory(join(etcd.directory, 'bucket')), await cluster.id()];
    const { manifest } = snapshot(0, { clusterId, revision: 1, encryptedTo: recipients });
    await new Catalogue(store, '').publish(client.snapshot(60_000), recipients, manifest);
    const onShipped = (revision: number) => revision > REVISIONS && shipment.stop();
    const lookout = new Lookout(clusterId, Database.inDataDirectory(etcd.dataDirectory));
    const parts = { cluster, clusterId, log: new ChangeLog(store, ''), lookout, onShipped, onGap() {} };
    const shipment = new Shipment(
      { ...parts, maxDelayMs: 10_000, recipients: async () => recipients, standsIn: false },
      1,
    );
    let next = 0;
    const write = async () => {
      while (next < REVISIONS) {
        const { key, value } = baselineEntry(next++ % 5000);
        await cluster.put(key, value);
      }
    };
    await Promise.all([shipment.run(), ...Array.from({ length: WRITERS }, write)]);

    const file = join(etcd.directory, 'snapshot.db');
    const point = await PointInTime.find({ store, prefix: '' }, { at: 'latest' });
    await saveSnapshotFile(point.snapshot, [identity], file);
    const began = performance.now();
    const { revision } = await replayOnto(file, await point.replay([identity]), {
      signal: new AbortController().signal,
    });
    if (revision !== REVISIONS + 1) throw new Error(`The replay ended at revision ${revision}`);
    return [{ what: 'Replay', value: REVISIONS / ((performance.now() - began) / 1000), unit: 'revisions/s' }];
  } finally {
    cluster.close();
    client.close();
    await etcd.stop();
  }
}
