import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EtcdClient } from '../../../lib/etcd/client';
import { Database } from '../../../lib/etcd/database';
import { OfflineTool } from '../../../lib/etcd/programs/offline';
import { withScratchEtcd } from '../../../lib/etcd/programs/scratch-etcd';
import { ensureTools } from '../../sandbox/tools';
import { until } from '../../sandbox/until';
import { LocalEtcd } from '../../support/local-etcd';

const FOUNDER = { name: 'a-0', peerUrl: 'https://192.0.2.1:2380', token: 'token' };

describe.each(['3.4', 'default'] as const)('etcd %s with auth on', (minor) => {
  let etcd: LocalEtcd;
  let tool: OfflineTool;
  const path = (name: string) => join(etcd.directory, name);
  beforeAll(async () => {
    const tools = await ensureTools();
    tool = new OfflineTool(join(tools.etcd[minor === '3.4' ? '3.5' : minor].directory, 'etcdutl'));
    etcd = await LocalEtcd.start({ build: tools.etcd[minor], tls: true });
    for (const command of ['put a 1', 'put b 2', 'user add root:secret', 'user grant-role root root', 'auth enable']) {
      await etcd.etcdctl(...command.split(' '));
    }
    await etcd.etcdctl('snapshot', 'save', path('snapshot.db'));
  });
  afterAll(() => etcd.stop());

  test('a snapshot is restored with a higher revision, and a scratch etcd reads it', async () => {
    expect(new Database(path('snapshot.db')).lastStoredRevision()).toBe(3);
    await tool.restore(path('snapshot.db'), path('restored'), FOUNDER, 1000);
    const scratch = { binary: join(etcd.build.directory, 'etcd'), dataDirectory: path('restored') };
    const read = await withScratchEtcd(scratch, async (client) => [
      await client.countKeys(),
      (await client.status()).revision,
    ]);
    expect(read).toEqual([2, 1003]);
  });

  test('a failed restore says why, and leaves no directory for etcd to start on', async () => {
    writeFileSync(path('short.db'), Buffer.alloc(1024));
    await expect(tool.restore(path('short.db'), path('failed'), FOUNDER)).rejects.toThrow(/failed to open database/);
    expect(existsSync(path('failed'))).toBe(false);
  });

  test('auth is seen to be on', async () => {
    const client = new EtcdClient(etcd.target);
    expect(await client.isAuthEnabled().finally(() => client.close())).toBe(true);
  });

  test('a login is used, and a wrong one is refused', async () => {
    const count = async (password: string) => {
      const client = new EtcdClient({ ...etcd.target, login: { name: 'root', password } });
      return client.countKeys().finally(() => client.close());
    };
    expect(await count('secret')).toBe(2);
    await expect(count('wrong')).rejects.toThrow(/authentication failed/);
  });
});

test('v2 keys are found in the directory of an etcd that is running', async () => {
  const build = (await ensureTools()).etcd['3.5'];
  const etcd = await LocalEtcd.start({ build, flags: ['--enable-v2', '--snapshot-count=1'] });
  const check = () => new OfflineTool(join(build.directory, 'etcdutl')).checkV2Store(join(etcd.directory, 'data'));
  try {
    await etcd.etcdctl('put', 'v3', 'key');
    await check();

    await fetch(`${etcd.url}/v2/keys/old`, { method: 'PUT', body: new URLSearchParams({ value: 'key' }) });
    await until('a raft snapshot that holds it', async () => {
      await etcd.etcdctl('put', 'v3', 'key');
      return check().then(
        () => false,
        (error) => /custom content/.test(error.message),
      );
    });
  } finally {
    await etcd.stop();
  }
});
