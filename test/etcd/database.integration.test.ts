import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { Database } from '../../lib/etcd/database';
import { DamagedDatabaseError } from '../../lib/etcd/database/bolt-reader';
import { grantLease, leaseTime, listLeases } from '../../lib/etcd/leases';
import { versionOf } from '../../lib/model/history/roster';
import { inGroups } from '../../lib/replication/in-groups';
import { until } from '../sandbox';
import { ensureTools } from '../sandbox/tools';
import { EtcdData, QUICK } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';

const cleanUp: (() => unknown)[] = [];
afterEach(async () => {
  for (const step of cleanUp.splice(0).reverse()) await step();
});

async function start(release: 'default' | '3.4' = 'default') {
  const etcd = await LocalEtcd.start({ build: (await ensureTools()).etcd[release], flags: QUICK, tls: true });
  const data = new EtcdData(etcd);
  cleanUp.push(() => (data.close(), etcd.stop()));
  const database = Database.inDataDirectory(etcd.dataDirectory);
  const committed = async () => {
    const revision = await data.put('mark', '');
    await until('a commit', () => database.read().revision === revision);
  };
  const commands = async (...lines: string[]) => {
    for (const line of lines) await etcd.etcdctl(...line.split(' '));
    await committed();
  };
  return { etcd, data, database, committed, commands };
}

/** More than one page holds. */
const MANY = new Map(Array.from({ length: 1_000 }, (_, index) => [String(index * 7 - 3_500 || 1), 600 + index]));

describe.each(['default', '3.4'] as const)('etcd %s', (release) => {
  test('every change of access raises its version', async () => {
    const { database, commands } = await start(release);
    const changes = [
      ...['user add root:pw', 'user grant-role root root', 'role add r', 'role grant-permission r read /a'],
      ...['auth enable', 'user add ann:pw', 'user grant-role ann r', 'role revoke-permission r /a'],
      ...['user revoke-role ann r', 'role delete r', 'user delete ann', 'auth disable', 'auth enable'],
    ];
    const unnoticed = [];
    for (const change of changes) {
      const before = versionOf(database.read().access);
      await commands(change);
      if (versionOf(database.read().access) <= before) unnoticed.push(change);
    }
    expect(unnoticed).toEqual([]);
  });

  test("starts on another's access and leases, and can go on changing them", async () => {
    const [from, to] = await Promise.all([start(release), start(release)]);
    await inGroups([...MANY], async ([id, seconds]) => void (await grantLease(from.data, id, seconds)));
    await from.commands('user add root:pw', 'user grant-role root root', 'user add ann:secret', 'auth enable');
    await grantLease(to.data, '5', 60);
    await to.commands('user add bob:pw', 'put kept yes');
    expect(from.database.leases()).toEqual(MANY);

    await to.etcd.kill();
    await to.database.replaceAccess(from.database.read().access);
    await to.database.replaceLeases(from.database.leases());
    await to.etcd.resume();

    await until('a leader', () => to.etcd.etcdctl('put', 'again', ''));
    expect((await listLeases(to.data))!.sort()).toEqual([...MANY.keys()].sort());
    expect(await leaseTime(to.data, '-3493')).toMatchObject({ grantedSeconds: 601 });
    await expect(to.etcd.etcdctl('--user=ann:secret', 'get', 'kept')).rejects.toThrow('permission denied');
    await expect(to.etcd.etcdctl('--user=bob:pw', 'get', 'kept')).rejects.toThrow('authentication failed');
    await grantLease(to.data, '6', 60);
    await to.commands('user delete ann');
    expect(await to.etcd.etcdctl('get', 'kept', '--print-value-only')).toBe('yes');
    expect([to.database.leases().size, to.database.read().access.users.length]).toEqual([MANY.size + 1, 1]);
  });
});

test('the revision is that of a deletion which has been compacted away', async () => {
  const { etcd, data, database } = await start();
  await data.put('gone', '');
  const revision = await data.removeUnder('gone');
  await etcd.etcdctl('compact', '--physical', String(revision));

  expect(database.read().revision).toBe(revision);
});

test('a damaged file is read or called damaged, and nothing else', async () => {
  const { etcd, data, commands } = await start();
  await inGroups([...MANY].slice(0, 300), async ([id, seconds]) => void (await grantLease(data, id, seconds)));
  await commands('user add ann:pw', 'role add r');
  await etcd.kill();
  const file = join(etcd.directory, 'damaged.db');
  copyFileSync(join(etcd.dataDirectory, 'member/snap/db'), file);
  const whole = readFileSync(file).subarray(0, 2 ** 17);
  const outcomeOf = (bytes: Buffer) => {
    writeFileSync(file, bytes);
    try {
      new Database(file).read();
      new Database(file).leases();
      return 'read';
    } catch (error) {
      if (error instanceof DamagedDatabaseError) return 'damaged';
      throw error;
    }
  };
  expect([whole, whole.subarray(0, 10_000), Buffer.alloc(0)].map(outcomeOf)).toEqual(['read', 'damaged', 'damaged']);

  const place = fc.tuple(fc.nat(whole.length / 4096 - 1), fc.oneof(fc.nat(63), fc.nat(4095)), fc.nat(255));
  const property = fc.property(fc.array(place, { minLength: 20, maxLength: 60 }), (places) => {
    const bytes = Buffer.from(whole);
    for (const [page, offset, byte] of places) bytes[page * 4096 + offset] = byte;
    outcomeOf(bytes);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
