import { createHash } from 'node:crypto';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { PAGE } from '../../../lib/etcd/database/bolt-layout';
import { BoltFile, DamagedDatabaseError } from '../../../lib/etcd/database/bolt-reader';
import { KeySpace } from '../../../lib/history/reading/key-space';
import { OpenSnapshot } from '../../../lib/history/reading/open-snapshot';
import { BadFileError } from '../../../lib/snapshots/file-format';
import { Random } from '../../simulation/random';
import { EtcdData, QUICK } from '../../support/etcd-data';
import { LocalEtcd } from '../../support/local-etcd';
import { shown, writeAtRandom } from './random-writes';

const PAGE_BYTES = 4096;

let whole: Buffer;
let truth: string[];
/** Where the pages are that the keys are on, and the branches above them. */
let leaves: number[];
let branches: number[];

beforeAll(async () => {
  const etcd = await LocalEtcd.start({ flags: QUICK });
  const data = new EtcdData(etcd);
  try {
    await writeAtRandom(data, new Random(0), 120);
    const file = join(etcd.directory, 'snapshot.db');
    await etcd.etcdctl('snapshot', 'save', file);
    [whole, truth] = [readFileSync(file), shown(await data.all())];
    const descriptor = openSync(file, 'r');
    const bolt = new BoltFile(descriptor);
    leaves = [...bolt.leaves('key')].map(({ at }) => at);
    branches = [
      Number(
        bolt
          .buckets()
          .find(({ key }) => key.toString() === 'key')!
          .value.readBigUInt64LE(),
      ) * PAGE_BYTES,
    ];
    closeSync(descriptor);
  } finally {
    data.close();
    await etcd.stop();
  }
});

/** Any other error than one that calls the file bad fails the test. */
async function read(bytes: Buffer): Promise<string[] | 'refused'> {
  let snapshot: OpenSnapshot | undefined;
  try {
    snapshot = await OpenSnapshot.open(
      { location: 'file', open: async () => Readable.from([bytes]) },
      [],
      (chunks) => chunks,
    );
    return shown(await KeySpace.at({ snapshot, revision: Infinity }, () => true));
  } catch (error) {
    const { cause } = error as Error;
    if (cause instanceof BadFileError || cause instanceof DamagedDatabaseError) return 'refused';
    throw error;
  } finally {
    snapshot?.spool.close();
  }
}

/** As if the member's own file had been damaged, and etcd had then taken its digest. */
function damagedBefore(change: (database: Buffer) => Buffer | void): Buffer {
  const copy = Buffer.from(whole.subarray(0, -32));
  const database = change(copy) ?? copy;
  return Buffer.concat([database, createHash('sha256').update(database).digest()]);
}

const holds = (property: fc.IAsyncProperty<any>, numRuns: number) => fc.assert(property, { seed: 17, numRuns });
/** Evenly, where fast-check would favour the ends. */
const share = fc.integer().map((seed) => new Random(seed).next());

test('the whole file is read', async () => {
  expect(await read(whole)).toEqual(truth);
  expect(leaves.length).toBeGreaterThan(30);
});

test('a file with any bit changed, or cut anywhere, is refused', () =>
  holds(
    fc.asyncProperty(share, fc.nat(8), async (where, bit) => {
      const [at, copy] = [Math.floor(where * whole.length), Buffer.from(whole)];
      copy[at]! ^= 1 << bit;
      expect(await read(bit === 8 ? copy.subarray(0, at) : copy)).toBe('refused');
    }),
    150,
  ));

test('so is one that had lost its end, or a page of keys, before its digest was taken', () =>
  holds(
    fc.asyncProperty(share, share, fc.constantFrom('cut', 'zeroed', 'misplaced'), async (first, second, how) => {
      // Nothing shows that the very last revisions were ever written.
      const [at, other] = [first, second].map((where) => leaves[Math.floor(where * (leaves.length - 1))]!) as [
        number,
        number,
      ];
      fc.pre(at !== other);
      const file = damagedBefore((database) => {
        if (how === 'cut') return database.subarray(0, at);
        if (how === 'zeroed') database.fill(0, at, at + PAGE_BYTES);
        else database.copy(database, at, other, other + PAGE_BYTES);
        return undefined;
      });
      expect(await read(file)).toBe('refused');
    }),
    150,
  ));

test('a page that has been emptied is noticed wherever it is', async () => {
  for (const at of leaves) {
    expect(await read(damagedBefore((database) => void database.writeUInt16LE(0, at + PAGE.count)))).toBe('refused');
  }
});

test('a branch that points anywhere else, itself included, is refused', () =>
  holds(
    fc.asyncProperty(share, fc.oneof(share, fc.constant(-1)), async (which, where) => {
      const [branch] = branches as [number];
      const pointerAt =
        branch + PAGE.headerBytes + Math.floor(which * (whole.readUInt16LE(branch + PAGE.count) - 1)) * 16 + 8;
      const target = BigInt(where < 0 ? branch / PAGE_BYTES : Math.floor((where * 1.1 * whole.length) / PAGE_BYTES));
      fc.pre(target !== whole.readBigUInt64LE(pointerAt));
      const outcome = await read(damagedBefore((database) => void database.writeBigUInt64LE(target, pointerAt)));
      expect(outcome).toBe('refused');
    }),
    150,
  ));

// bbolt has no checksums, so such damage inside a value is one that etcd would serve too.
test('with noise in the first bytes of any pages, it is read or refused, and nothing else', () =>
  holds(
    fc.asyncProperty(
      fc.array(fc.tuple(share, fc.nat(100), fc.nat(255)), { minLength: 1, maxLength: 6 }),
      async (noises) => {
        const file = damagedBefore((database) => {
          const pages = [
            ...leaves,
            ...branches,
            ...branches,
            0,
            PAGE_BYTES,
            Number(database.readBigUInt64LE(32)) * PAGE_BYTES,
          ];
          for (const [where, offset, byte] of noises)
            database[pages[Math.floor(where * pages.length)]! + offset] = byte;
        });
        const outcome = await read(file);
        expect(outcome === 'refused' || outcome.length > 0).toBe(true);
      },
    ),
    600,
  ));
