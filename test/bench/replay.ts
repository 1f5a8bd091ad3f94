import { changeStream, type Revision } from '../../lib/replication/change-stream';
import { Replayer } from '../../lib/replication/replayer';
import { EtcdData } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';
import { baselineEntry } from './baseline-data';
import type { Figure } from './benchmark';

const REVISIONS = 3000;
const WRITERS = 50;

/** Revisions of one key each, replayed into an empty etcd that flushes to disk as usual. */
export async function replay(): Promise<Figure[]> {
  const etcds = await Promise.all([LocalEtcd.start(), LocalEtcd.start()]);
  const [source, copy] = [new EtcdData(etcds[0]), new EtcdData(etcds[1])];
  try {
    let next = 0;
    const write = async () => {
      while (next < 2 * REVISIONS) {
        const { key, value } = baselineEntry(next++ % 1000);
        await source.put(key, value);
      }
    };
    await Promise.all(Array.from({ length: WRITERS }, write));
    const revisions: Revision[] = [];
    for await (const each of changeStream(source, { after: 1 })) if (revisions.push(...each) === 2 * REVISIONS) break;

    const replayer = await Replayer.start(copy);
    const perSecond = async (work: () => Promise<void>) => {
      const began = performance.now();
      await work();
      return REVISIONS / ((performance.now() - began) / 1000);
    };
    const singly = await perSecond(async () => {
      for (const revision of revisions.slice(0, REVISIONS)) await replayer.apply([revision]);
    });
    const together = await perSecond(() => replayer.apply(revisions)).finally(() => replayer.close());
    return [
      { what: 'One revision at a time', value: singly, unit: 'revisions/s' },
      { what: 'Replay', value: together, unit: 'revisions/s' },
      { what: 'Time for 1,000 revisions', value: 1000 / together, unit: 's', limit: 1 },
    ];
  } finally {
    source.close();
    copy.close();
    await Promise.all(etcds.map((etcd) => etcd.stop()));
  }
}
