import { Catalogue } from '../../lib/snapshots/catalogue';
import { until } from '../sandbox';
import { BACKUP_PREFIX, BackupAgent } from '../support/backup-agent';
import { EtcdData, QUICK } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';
import { withBuckets } from '../support/s3-bucket';

const world = withBuckets();
const list = () => new Catalogue(world.bucket, BACKUP_PREFIX).list();

test('a gigabyte of log calls for a snapshot before its time, and no less does', async () => {
  const busy = await LocalEtcd.start({ flags: QUICK });
  const data = new EtcdData(busy);
  const member = new BackupAgent(world, { etcd: busy, clusterId: await data.id(), everySeconds: 3600 });
  member.chores.kinds = ['findSnapshot', 'snapshot', 'look', 'ship'];
  try {
    await member.snapshot();
    member.start();
    for (let count = 0; count < 720; count++) await data.put('key', Buffer.alloc(1.4e6));
    await until('a second snapshot', async () => (await list()).length > 1, 120_000);
    expect((await list()).map(({ manifest }) => manifest.revision > 715)).toEqual([true, false]);
  } finally {
    member.stop();
    data.close();
    await busy.stop();
  }
}, 300_000);
