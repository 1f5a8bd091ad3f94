import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { ClusterConnection } from '../../lib/etcd/grpc/cluster-connection';
import { OfflineTool } from '../../lib/etcd/programs/offline';
import { withScratchEtcd } from '../../lib/etcd/programs/scratch-etcd';
import { encodeLog } from '../../lib/history/log-file';
import { Replayer } from '../../lib/replication/replayer';
import { EtcdData } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';
import { MASS_DELETIONS, WIDE_TRANSACTIONS, type MassDeletion } from '../support/mass-deletions';
import { history } from '../support/workload';
import type { Figure } from './benchmark';

const KEYS = 200_000;

/** One revision that deletes 200,000 keys: from the call until it is encoded for the log, and then its replay. */
export async function massDeletion(): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const [name, deletion] of Object.entries(MASS_DELETIONS)) figures.push(...(await measure(name, deletion)));
  return figures;
}

async function measure(name: string, deletion: MassDeletion): Promise<Figure[]> {
  const etcd = await LocalEtcd.start({ flags: [WIDE_TRANSACTIONS] });
  const source = new EtcdData(etcd);
  const [file, dataDirectory] = [join(etcd.directory, 'snapshot.db'), join(etcd.directory, 'scratch')];
  try {
    await deletion.fill(source, KEYS);
    await etcd.etcdctl('snapshot', 'save', file);

    const calledAtMs = performance.now();
    const revision = await deletion.remove(source);
    const revisions = await history(source, revision - 1, revision);
    await buffer(
      encodeLog({ clusterId: await source.id() }, [revisions.map((each) => ({ ...each, atMs: Date.now() }))]),
    );
    const logged = secondsSince(calledAtMs);

    await new OfflineTool(join(etcd.build.directory, 'etcdutl')).restoreForScratch(file, dataDirectory);
    const scratch = { binary: join(etcd.build.directory, 'etcd'), dataDirectory, isWrittenTo: true };
    const replayed = await withScratchEtcd(scratch, async (client) => {
      const copy = new ClusterConnection([client.connection.target], { name: 'the copy' });
      const beganMs = performance.now();
      // The snapshot has the only lease.
      const replayer = await Replayer.start(copy, { ensure: () => Promise.resolve() });
      await replayer.apply(revisions).finally(() => copy.close());
      return secondsSince(beganMs);
    });
    return [
      { what: `Read and encode ${name}`, value: logged, unit: 's', limit: 10 },
      { what: `Replay ${name}`, value: replayed, unit: 's', limit: 60 },
    ];
  } finally {
    source.close();
    await etcd.stop();
  }
}

function secondsSince(thenMs: number): number {
  return (performance.now() - thenMs) / 1000;
}
