import { awaitWrite } from '../../lib/replication/copy/first-write';
import { EtcdData } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';

let server: LocalEtcd;
let etcd: EtcdData;
beforeAll(async () => void (etcd = new EtcdData((server = await LocalEtcd.start()))));
afterAll(() => (etcd.close(), server.stop()));

test('a write after a cutover is found though its history has been compacted', async () => {
  const cutover = await etcd.put('before', '');
  const late = await etcd.put('late', '');
  await etcd.put('later', '');
  await etcd.compact();

  expect(await awaitWrite(etcd, cutover, AbortSignal.timeout(20_000))).toBe(late);
});
