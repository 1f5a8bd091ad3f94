import { EtcdClient, type Alarm } from '../../lib/etcd/client';
import { Fence } from '../../lib/etcd/fence';
import { grantLease, leaseTime } from '../../lib/etcd/leases';
import { firstWrite } from '../../lib/replication/copy/first-write';
import { DATA_METHODS } from '../../lib/etcd/grpc/data-protocol';
import { ALARM_ACTIONS, ALARM_KINDS, METHODS } from '../../lib/etcd/grpc/protocol';
import { until } from '../sandbox';
import { ensureOldEtcd, ensureTools } from '../sandbox/tools';
import { EtcdData, QUICK } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';

describe.each(['3.3', '3.4', 'default'] as const)('on etcd %s', (minor) => {
  let etcd: LocalEtcd;
  let data: EtcdData;
  let client: EtcdClient;
  let fence: Fence;

  const raiseAlarm = ({ memberId, kind }: Alarm) =>
    data.call(METHODS.alarm, {
      action: ALARM_ACTIONS.raise,
      memberId: BigInt(`0x${memberId}`).toString(),
      alarm: ALARM_KINDS.indexOf(kind),
    });

  beforeEach(async () => {
    const build = minor === '3.3' ? await ensureOldEtcd('3.3.15') : (await ensureTools()).etcd[minor];
    etcd = await LocalEtcd.start({ build, flags: QUICK });
    [data, client] = [new EtcdData(etcd), new EtcdClient(etcd.target)];
    fence = new Fence(data, 'first');
    await data.put('key', 'before');
  });
  afterEach(async () => {
    data.close();
    client.close();
    await etcd.stop();
  });

  test('a fence stops writes and not reads, outlasts a restart, and is lifted alone', async () => {
    expect(await fence.holdsAt(2)).toBe(false);

    expect([await fence.raise(), await fence.raise()]).toEqual([2, 2]);
    await etcd.kill();
    await etcd.resume();

    await expect(data.put('key', 'after')).rejects.toThrow(/corrupt cluster/);
    await expect(data.removeUnder('key')).rejects.toThrow(/corrupt cluster/);
    expect(await data.contents()).toEqual(['key=before@0']);
    expect([await fence.holdsAt(2), await fence.holdsAt(1)]).toEqual([true, false]);

    const real = { memberId: (await until('etcd', () => client.status())).memberId, kind: 'CORRUPT' };
    await raiseAlarm(real);
    expect(await fence.hasRival()).toBe(false);
    await fence.lift();
    expect(await client.alarms()).toEqual([real]);
    // 3.3 tells of no alarm in its status.
    expect((await client.status()).corruptIds).toEqual(minor === '3.3' ? [] : [real.memberId]);
    await client.disarm();
    expect(await data.put('key', 'after')).toBe(3);
  });

  test('lifting one fence late leaves the next, which knows of the first', async () => {
    const next = new Fence(data, 'second');
    await fence.raise();
    await next.raise();
    expect(await next.hasRival()).toBe(true);

    await fence.lift();

    expect([await next.hasRival(), await next.holdsAt(2)]).toEqual([false, true]);
  });

  test('it says that it holds only if it does, after NOSPACE has come and gone', async () => {
    await fence.raise();
    await raiseAlarm({ memberId: '1', kind: 'NOSPACE' });
    await client.disarm('NOSPACE');

    const holds = await fence.holdsAt(2);

    expect(
      await data.put('key', 'after').then(
        () => false,
        () => true,
      ),
    ).toBe(holds);
  });

  test('a lease that runs out under it keeps its keys, and shows that it has run out', async () => {
    await until('a fence that comes before the short lease ends', async () => {
      await fence.lift();
      await grantLease(data, '7', 2);
      await data.put('leased', '', '7');
      await fence.raise();
      return (await data.all('leased')).length > 0;
    });

    await until('the lease to run out', async () => (await leaseTime(data, '7'))?.hasRunOut);

    expect(await data.contents('leased')).toEqual(['leased=@7']);
  });

  test("the first write is any revision but a lease's end", async () => {
    const { signal } = new AbortController();
    for (const id of ['7', '8', '9']) await grantLease(data, id, 600);
    for (const [key, lease] of [
      ['a/1', '7'],
      ['a/2', '7'],
      ['b/1', '8'],
      ['b/2', '0'],
      ['c', '9'],
    ])
      await data.put(key!, '', lease);
    await data.call(DATA_METHODS.revoke, { id: '7' });
    const [mixed, alive] = [await data.removeUnder('b/'), await data.removeUnder('c')];
    await data.call(DATA_METHODS.revoke, { id: '8' });

    expect(await firstWrite(data, { after: mixed - 2, upTo: mixed - 1, signal })).toBeUndefined();
    expect(await firstWrite(data, { after: mixed - 2, signal })).toBe(mixed);
    expect(await firstWrite(data, { after: mixed, upTo: alive, signal })).toBe(alive);
  });
});
