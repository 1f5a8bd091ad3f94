import { Readable } from 'node:stream';
import type { Segment } from '../../lib/model/history/segments';
import { BackupCopy, type CopyParts } from '../../lib/snapshots/backup-copy';
import { Catalogue, keyBeside } from '../../lib/snapshots/catalogue';
import { Directory } from '../../lib/snapshots/directory';
import { prune } from '../../lib/snapshots/prune';
import { segment, taken } from '../model/history/examples';
import { useScratch } from '../sandbox/tools/fixtures';
import { fakeSnapshot } from '../support/fake-snapshot';

const scratch = useScratch();
let [source, copy] = [] as unknown as [Catalogue, Catalogue];
let made = 0;
beforeEach(() => {
  const place = () => new Catalogue(new Directory(scratch(`place-${made++}`)), 'p/');
  [source, copy] = [place(), place()];
});

const copier = (more: Partial<CopyParts> = {}) =>
  new BackupCopy({ source, copy, isLeft: () => false, signal: new AbortController().signal, ...more });
const publish = (to: Catalogue, revision: number) =>
  to.publish(Readable.from([fakeSnapshot()]), [], taken(revision).manifest);
const put = ({ store }: Catalogue, log: Segment[]) => Promise.all(log.map(({ key }) => store.create(key, {})));

test("a copy is listed only for the source's clusters, from the lowest revision there, which may be a roster's", async () => {
  await publish(source, 10);
  const [roster, held, lacking] = [
    segment(10, 10, { kind: 'roster', accessVersion: 1 }),
    segment(11, 20),
    segment(21, 30),
  ];
  const repacked = { ...held, key: held.key.replace('.age', '') };
  await put(source, [roster, held, lacking]);
  await put(copy, [segment(1, 9), segment(21, 30, { clusterId: 'c0' }), roster, repacked]);
  const listings = jest.spyOn(copy.store, 'keys');

  expect(await copier().missingSegments('all')).toEqual([lacking.key]);

  const listed = await Promise.all(listings.mock.results.map(({ value }) => value));
  expect(listed.flat()).toEqual([roster.key, repacked.key]);
});

test('sweeps pass over the newest snapshot while it is left to another member', async () => {
  const [older, newest] = [await publish(source, 10), await publish(source, 20)].map(({ key }) =>
    keyBeside(key, 'manifest'),
  );
  const patient = copier({ isLeft: () => true });
  expect([await patient.missingSnapshots('recent'), await patient.missingSnapshots('all')]).toEqual([[], [older]]);
  expect(await copier().missingSnapshots('recent')).toEqual([newest]);
});

test("the copy's pruner spares a new cluster's log that has come before its snapshot", async () => {
  await publish(copy, 10);
  await put(copy, [segment(11, 20, { clusterId: 'c2' })]);
  expect(await prune(copy, { last: 1, hourly: 0, daily: 0, monthly: 0 })).toMatchObject({ segments: 0 });
});
