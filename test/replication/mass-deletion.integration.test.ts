import { once } from 'node:events';
import { connect, createServer, type IncomingHttpHeaders } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { status } from '@grpc/grpc-js';
import { DATA_METHODS } from '../../lib/etcd/grpc/data-protocol';
import { currentRevision } from '../../lib/etcd/kv';
import { changeStream, type Revision } from '../../lib/replication/change-stream';
import { compareKeys } from '../../lib/replication/compare';
import { LeaseKeeper } from '../../lib/replication/lease-keeper';
import { DivergedError, Replayer } from '../../lib/replication/replayer';
import { ensureTools } from '../sandbox/tools';
import { EtcdData, QUICK } from '../support/etcd-data';
import { LocalEtcd } from '../support/local-etcd';
import { MASS_DELETIONS, WIDE_TRANSACTIONS } from '../support/mass-deletions';
import { changesOf, history } from '../support/workload';

const cleanUp: (() => unknown)[] = [];
afterEach(async () => {
  for (const step of cleanUp.splice(0).reverse()) await step();
});

async function start(version: '3.4' | '3.5' = '3.5'): Promise<EtcdData> {
  const build = (await ensureTools()).etcd[version];
  const etcd = await LocalEtcd.start({ build, flags: [...QUICK, WIDE_TRANSACTIONS] });
  const data = new EtcdData(etcd);
  cleanUp.push(() => (data.close(), etcd.stop()));
  return data;
}

async function replayer(copy: EtcdData): Promise<Replayer> {
  const leases = new LeaseKeeper(copy);
  await leases.start();
  cleanUp.push(() => leases.stop());
  return Replayer.start(copy, leases);
}

// In fragments, etcd takes minutes over it.
test('a change stream gives a deletion of 150,000 keys', async () => {
  const source = await start();
  await MASS_DELETIONS['one range'].fill(source, 150_000);
  const revision = await MASS_DELETIONS['one range'].remove(source);
  const revisions = await history(source, revision - 1, revision);
  expect(revisions.map(({ changes }) => changes.length)).toEqual([150_000]);
}, 60_000);

test.each(['3.5', '3.4'] as const)('etcd %s: mass deletions are replayed event for event', async (version) => {
  const [source, copy] = await Promise.all([start(version), start(version)]);
  // Key by key, the first two would be more operations than the copy takes.
  const counts = { 'one range': 6000, 'ranges beside puts': 6000, 'a scattered lease': 3000 };
  const replay = await replayer(copy);
  const catchUp = async (behind: Replayer) =>
    behind.apply(await history(source, behind.revision, await currentRevision(source)));
  const calls = jest.spyOn(copy, 'call');
  for (const name of Object.keys(counts) as (keyof typeof counts)[]) {
    await MASS_DELETIONS[name].fill(source, counts[name]);
    await catchUp(replay);
    const [stale, first] = [await replayer(copy), replay.revision];
    await source.put('/before', name);
    await MASS_DELETIONS[name].remove(source);
    const last = await source.put('/after', name);

    await catchUp(replay);
    expect(changesOf(await history(copy, first, last))).toEqual(changesOf(await history(source, first, last)));
    expect(await compareKeys(source, copy, last)).toBeUndefined();

    // As after a lost answer, which is what becomes of a transaction that takes etcd over seven seconds.
    calls.mockClear();
    await catchUp(stale);
    expect([stale.revision, await currentRevision(copy)]).toEqual([last, last]);
    expect(calls.mock.calls.length).toBeLessThan(100);
  }
});

test('a deletion that the copy has only a part of is not taken for applied', async () => {
  const [source, copy] = await Promise.all([start(), start()]);
  await source.fill('/k/', 1024, 'v', 1024);
  const revisions = await history(source, 1, await source.removeUnder('/k/'));
  const replay = await replayer(copy);
  await replay.apply(revisions.slice(0, 1));
  await copy.write([{ remove: { key: Buffer.from('/k/'), rangeEnd: Buffer.from('/k/01023') } }]);
  await expect(replay.apply(revisions)).rejects.toThrow(DivergedError);
});

test('a change stream takes fragments for an answer that etcd cannot send whole, and for no longer', async () => {
  const source = await start();
  await source.fill('/big/', 60, 'x'.repeat(100_000), 12);
  const { target, asksForFragments } = await refusingFirstWatch(source.targets[0]!.url);
  const watched = new EtcdData({ target });
  cleanUp.push(() => watched.close());

  const revisions: Revision[] = [];
  for await (const each of changeStream(watched, { after: 1 })) {
    if (revisions.push(...each) === 5) await source.put('/later', '');
    if (revisions.length > 5) break;
  }
  expect(revisions.map(({ changes }) => changes.length)).toEqual([12, 12, 12, 12, 12, 1]);
  expect(asksForFragments).toEqual([false, true, false]);
});

/** Passes calls on to etcd, but ends the first watch as etcd ends one whose next message would pass 2 GiB. */
async function refusingFirstWatch(url: string) {
  const [upstream, server] = [connect(url), createServer()];
  const asksForFragments: boolean[] = [];
  server.on('stream', (call, headers) => {
    call
      .on('error', () => undefined)
      .once('data', (request: Buffer) => {
        // The flag is the request's last field.
        const isFirstWatch =
          headers[':path'] === DATA_METHODS.watch.path && asksForFragments.push(request.at(-1) === 1) === 1;
        const head = { ':status': 200, 'content-type': 'application/grpc' };
        if (isFirstWatch) {
          const message = 'trying to send message larger than max (2200000000 vs. 2147483647)';
          const refusal = { 'grpc-status': status.RESOURCE_EXHAUSTED, 'grpc-message': message };
          return call.respond({ ...head, ...refusal }, { endStream: true });
        }
        let trailers: IncomingHttpHeaders = {};
        call.respond(head, { waitForTrailers: true });
        call.on('wantTrailers', () => call.sendTrailers(trailers));
        const passed = upstream.request(headers).end(request);
        passed.on('error', () => undefined).on('trailers', (last: IncomingHttpHeaders) => (trailers = last));
        passed.pipe(call);
      });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUp.push(() => (upstream.destroy(), server.close()));
  return { target: { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }, asksForFragments };
}
