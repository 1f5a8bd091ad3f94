import { EtcdClient } from '../../lib/etcd/client';
import { liftFence, raiseFence } from '../../lib/etcd/fence';
import { ensureTools } from '../sandbox/tools';
import { LocalEtcd } from '../support/local-etcd';

test.each(['3.4', '3.5'] as const)('on %s a fence stops writes and not reads, and is lifted alone', async (minor) => {
  const etcd = await LocalEtcd.start({ build: (await ensureTools()).etcd[minor] });
  const client = new EtcdClient(etcd.target);
  try {
    await etcd.etcdctl('put', 'key', 'before');

    expect([await raiseFence(client), await raiseFence(client)]).toEqual([2, 2]);

    await expect(etcd.etcdctl('put', 'key', 'after')).rejects.toThrow(/corrupt cluster/);
    await expect(etcd.etcdctl('del', 'key')).rejects.toThrow(/corrupt cluster/);
    expect(await etcd.etcdctl('get', 'key', '--print-value-only')).toBe('before');
    expect(await client.hash(0)).toMatchObject({ revision: 2 });

    const real = { memberId: (await client.status()).memberId, kind: 'CORRUPT' };
    await client.setAlarm('raise', real);
    await liftFence(client);
    expect(await client.alarms()).toEqual([real]);
    await client.disarm();
    expect(await etcd.etcdctl('put', 'key', 'after')).toBe('OK');
  } finally {
    client.close();
    await etcd.stop();
  }
});
