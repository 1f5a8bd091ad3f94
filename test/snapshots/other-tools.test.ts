import { gunzipSync, gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { unseal } from '../../lib/snapshots/file-format';
import { inChunks, withBitFlipped } from '../support/chunks';
import { fixture, FIXTURE_SHA256, opened, outcomeOf, testBadCopiesOf } from '../support/sealed-files';

// The fixtures hold one real snapshot, packed by the parts of Go's standard library that these tools call.
const written = (name: string) => fixture(`other-tools/${name}`);
const ZIP = 'etcd-snapshot-node-1798233600.zip';
const plain = gunzipSync(written('etcd.backup.gz'));

for (const name of ['etcd.backup.gz', ...['zlib', 'Z'].map((end) => `Full-00000000-00000004-1798233600.${end}`), ZIP]) {
  testBadCopiesOf(name, () => written(name));
}
testBadCopiesOf('a plain snapshot', () => plain);

test.each([
  ['Incr-00000005-00000005-1798233660.gz', 'it is a Gardener delta'],
  ['Incr-00000005-00000005-1798233660.Z', 'it is a Gardener delta'],
  ['etcd2.backup.gz', 'it is a tar with no database of etcd 3'],
])('%s is refused as what it is', async (name, what) => {
  await expect(opened(written(name))).rejects.toThrow(`it is not an etcd snapshot: ${what}`);
});

test('a gzip of several members opens', async () => {
  const halves = [plain.subarray(0, 5000), plain.subarray(5000)].map((half) => gzipSync(half));
  expect(await outcomeOf(Buffer.concat(halves), [halves[0]!.length])).toBe(FIXTURE_SHA256);
});

test('a gzip bomb is unpacked a little at a time, up to the limit', async () => {
  const member = gzipSync(Buffer.alloc(2 ** 24));
  const chunks = unseal(inChunks(Buffer.alloc(member.length * 1000, member)), [], { maxBytes: 2 ** 25 });
  const reading = async () => {
    for await (const { length } of chunks) expect(length).toBeLessThanOrEqual(2 ** 20);
  };
  await expect(reading()).rejects.toMatchObject({ problem: 'too-large' });
});

describe('a zip', () => {
  const zip = written(ZIP);
  const descriptorAt = zip.lastIndexOf('PK\x07\x08');

  test("opens with Zip64's long descriptor, and when a chunk ends just where the data does", async () => {
    const sizes = [8, 12].flatMap((at) => [zip.subarray(descriptorAt + at, descriptorAt + at + 4), Buffer.alloc(4)]);
    const long = Buffer.concat([zip.subarray(0, descriptorAt + 8), ...sizes, zip.subarray(descriptorAt + 16)]);
    expect(await outcomeOf(long, [descriptorAt])).toBe(FIXTURE_SHA256);
  });

  test.each([0, 6] as const)('opens with its sizes in its header, at level %i', async (level) => {
    expect(await outcomeOf(Buffer.from(zipSync({ db: plain }, { level })))).toBe(FIXTURE_SHA256);
  });

  test('opens when it is stored with its size in a Zip64 field', async () => {
    const field = new Uint8Array(new BigUint64Array(2).fill(BigInt(plain.length)).buffer);
    // The library keeps field 1 to itself, so it is written as 9 and then renamed.
    const stored = Buffer.from(zipSync({ db: [plain, { level: 0, extra: { 9: field } }] }));
    stored.fill(0xff, 18, 26).fill(1, 32, 33);
    expect(await outcomeOf(stored)).toBe(FIXTURE_SHA256);
  });

  test('is refused with a password or a wrong checksum', async () => {
    await expect(opened(withBitFlipped(zip, 6))).rejects.toThrow('a zip with a password');
    await expect(opened(withBitFlipped(zip, descriptorAt + 4))).rejects.toThrow("the zip's checksum");
  });
});
