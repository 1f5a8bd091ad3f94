import { DATA_METHODS } from '../../../lib/etcd/grpc/data-protocol';
import { grantLease } from '../../../lib/etcd/leases';
import { survey } from '../../../lib/history/revert/survey';
import { RevertWriter } from '../../../lib/history/revert/writer';
import type { Write } from '../../../lib/model/revert/messages';
import { EtcdData, QUICK } from '../../support/etcd-data';
import { LocalEtcd } from '../../support/local-etcd';

let etcd: LocalEtcd;
let data: EtcdData;
let pauses: number;
beforeAll(async () => {
  etcd = await LocalEtcd.start({ flags: [...QUICK, '--max-txn-ops=16', '--max-request-bytes=100000'] });
  data = new EtcdData(etcd);
});
beforeEach(() => ((pauses = 0), data.removeUnder('/')));
afterAll(() => (data.close(), etcd.stop()));

const put = (name: string, more: Partial<Write> = {}, value = 'old'): Write => ({
  ...{ name, modRevision: 0, wave: 0, owners: [] },
  value: Buffer.from(value).toString('base64'),
  ...more,
});
const write = (writes: Write[], onProgress: (done: number) => void = () => {}) =>
  new RevertWriter(data, { sleep: async () => void pauses++, onProgress }).run(writes);
const reasonsOf = async (writes: Write[]) =>
  (await write(writes)).lines.map(({ name, reason }) => `${name} ${reason}`).sort();

test("it goes past etcd's limits on a transaction, in order, and pauses between waves", async () => {
  const writes = Array.from({ length: 300 }, (_, index) =>
    put(`/${1000 + index}`, { wave: Number(index >= 250) }, 'x'.repeat(index * 100)),
  );

  const { header, lines } = await write([...writes, put('/huge', { wave: 1 }, 'x'.repeat(200_000))]);

  const revisions = (await data.all('/')).map(({ modRevision }) => Number(modRevision));
  expect([revisions.length, lines, pauses]).toEqual([300, [{ name: '/huge', reason: 'large' }], 1]);
  expect(revisions).toEqual(revisions.toSorted((a, b) => a - b));
  expect(header).toEqual({ before: revisions[0]! - 1, revision: revisions.at(-1) });
});

test('no write that came after the plan is lost, and the rest are made', async () => {
  const [changed, deleted, removed, untouched] = [
    await data.put('/changed', '1'),
    await data.put('/deleted', '1'),
    await data.put('/removed', '1'),
    await data.put('/untouched', '1'),
  ];
  for (const name of ['/created', '/changed', '/deleted']) await data.put(name, 'theirs');
  await data.removeUnder('/removed');

  const reasons = await reasonsOf([
    put('/created'),
    put('/changed', { modRevision: changed }),
    put('/deleted', { modRevision: deleted, value: undefined }),
    put('/removed', { modRevision: removed }),
    put('/untouched', { modRevision: untouched, value: undefined }),
    put('/missing'),
  ]);

  expect(reasons).toEqual(['/changed raced', '/created raced', '/deleted raced', '/removed raced']);
  expect(await data.contents('/')).toEqual([
    '/changed=theirs@0',
    '/created=theirs@0',
    '/deleted=theirs@0',
    '/missing=old@0',
  ]);
});

test('what was stopped half way is finished, and nothing is written twice', async () => {
  const writes = Array.from({ length: 200 }, (_, index) => put(`/${1000 + index}`));
  const stopping = (done: number) => {
    if (done > 0) throw new Error('stopped');
  };
  await expect(write(writes, stopping)).rejects.toThrow('stopped');
  expect((await data.all('/')).length).toBe(120);

  const { header, lines } = await write(writes);

  expect([header.before, lines]).toEqual([undefined, []]);
  expect((await data.all('/')).map(({ version }) => version)).toEqual(writes.map(() => '1'));
});

test('a key keeps its lease, or is left out if that has ended', async () => {
  await Promise.all([grantLease(data, '1', 600), grantLease(data, '2', 600)]);
  await data.call(DATA_METHODS.revoke, { id: '2' });

  expect(await reasonsOf([put('/alive', { lease: '1' }), put('/ended', { lease: '2' })])).toEqual(['/ended lease']);
  expect(await data.contents('/')).toEqual(['/alive=old@1']);
});

test('what belongs to an owner that lost a race is left out, and so is all in a namespace that has changed', async () => {
  await data.put('/owner', 'theirs');
  await data.put('/namespace', 'terminating');
  const namespace = { name: '/namespace', modRevision: 0 };

  const reasons = await reasonsOf([
    ...[
      put('/owner'),
      put('/other'),
      put('/child', { owners: ['/owner'] }),
      put('/shared', { owners: ['/owner', '/other'] }),
    ],
    ...[put('/grandchild', { owners: ['/child'], wave: 1 }), put('/inside', { namespace, wave: 1 })],
  ]);

  expect(reasons).toEqual(['/child owner', '/grandchild owner', '/inside namespace', '/owner raced']);
  expect((await data.all('/')).map(({ key }) => String(key))).toEqual(['/namespace', '/other', '/owner', '/shared']);
});

test('an owner that an earlier try put back still counts once a controller has updated it', async () => {
  const owner = (status: string) => JSON.stringify({ apiVersion: 'v1', kind: 'Owner', metadata: { uid: 'u' }, status });
  await data.put('/owner', owner('updated'));

  expect(await reasonsOf([put('/owner', {}, owner('old')), put('/child', { owners: ['/owner'] })])).toEqual([]);
  expect(await data.contents('/')).toEqual(['/child=old@0', `/owner=${owner('updated')}@0`]);
});

test("a survey finds a namespace's keys of every resource, and no others", async () => {
  const inside = ['example.com/widgets/shop/a', 'namespaces/shop', 'pods/shop/a', 'services/specs/shop/a'];
  const outside = [
    'clusterroles/shop',
    'example.com/shop/a',
    'example.com/things/shop',
    'namespaces/shop2',
    'pods/shop2/a',
    'pods/x/shop',
  ];
  for (const key of [...inside, ...outside]) await data.put(`/registry/${key}`, '');
  await grantLease(data, '3', 600);

  const { header, lines } = await survey(data, {
    selection: { keys: [], prefixes: [], namespaces: ['shop'], registry: '/registry/' },
    leases: ['3', '4'],
  });

  expect((await Array.fromAsync(lines)).map(({ name }) => name.slice('/registry/'.length)).sort()).toEqual(inside);
  expect(header.leases).toEqual(['3']);
});
