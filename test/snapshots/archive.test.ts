import { gunzipSync, gzipSync } from 'node:zlib';
import { Zip, ZipDeflate, ZipPassThrough, zipSync } from 'fflate';
import { Header, Pax } from 'tar';
import { Unarchiver } from '../../lib/snapshots/archive';
import { inChunks, withBitFlipped } from '../support/chunks';
import { fixture, FIXTURE_SHA256, opened, outcomeOf, testBadCopiesOf } from '../support/sealed-files';

type Files = Record<string, Buffer>;

const snapshot = gunzipSync(fixture('other-tools/etcd.backup.gz'));
const text = Buffer.from('{}');
const AMONG_OTHERS = {
  '._snapshot.db': Buffer.from('00051607', 'hex'),
  empty: Buffer.alloc(0),
  'snapshot.db': snapshot,
  'other.zip': Buffer.from('PK\x07\x08'.repeat(9)),
};

function tarHeader(path: string, size: number): Buffer {
  const block = Buffer.alloc(512);
  new Header({ path, size, type: 'File' }).encode(block);
  return block;
}
const padded = (bytes: Buffer) => Buffer.concat([bytes], Math.ceil(bytes.length / 512) * 512);
const tar = (files: Files) =>
  Buffer.concat([
    ...Object.entries(files).flatMap(([path, bytes]) => [tarHeader(path, bytes.length), padded(bytes)]),
    Buffer.alloc(1024),
  ]);
const zip = (files: Files) => Buffer.from(zipSync(files));

/** As it is written to a pipe, with each size after its file. */
function streamedZip(files: Files, Method: typeof ZipPassThrough | typeof ZipDeflate): Buffer {
  const parts: Uint8Array[] = [];
  const writer = new Zip((_, part) => parts.push(part));
  for (const [name, bytes] of Object.entries(files)) {
    const entry = new Method(name);
    writer.add(entry);
    entry.push(bytes, true);
  }
  writer.end();
  return Buffer.concat(parts);
}

testBadCopiesOf('a tar.gz of several files', () => gzipSync(tar(AMONG_OTHERS)));
testBadCopiesOf('a zip of several files', () => zip(AMONG_OTHERS));
testBadCopiesOf('a streamed zip of deflated files', () => streamedZip(AMONG_OTHERS, ZipDeflate));
testBadCopiesOf('a streamed zip of stored files', () => streamedZip(AMONG_OTHERS, ZipPassThrough));

describe.each([
  ['tar', tar],
  ['zip', zip],
])('a %s', (format, pack) => {
  test('of several databases names them', async () => {
    await expect(opened(pack({ 'main/db': snapshot, notes: text, 'events/db': snapshot }))).rejects.toThrow(
      `it is a ${format} of several databases: main/db, events/db. Unpack it, and name one`,
    );
  });

  test('of none names the first few files, safely for a terminal', async () => {
    const names = ['._a', 'a\x1b[2J', ...'bcdefg'];
    await expect(opened(pack(Object.fromEntries(names.map((name) => [name, text]))))).rejects.toThrow(
      /with no database of etcd 3\. It holds \$'a\\\w+\[2J', b, c, d, e and 2 more$/,
    );
  });

  test('is not opened for the file that a defragmentation was writing', async () => {
    await expect(opened(pack({ 'snap/db.tmp.123': snapshot }))).rejects.toThrow('It holds snap/db.tmp.123');
    expect(await outcomeOf(pack({ 'snap/db.tmp': snapshot, 'snap/db': snapshot }))).toBe(FIXTURE_SHA256);
  });

  test('counts the files that it passes over against the limit', async () => {
    const chunks = new Unarchiver(2 ** 20).open(inChunks(pack({ wal: Buffer.alloc(2 ** 21), db: snapshot })));
    await expect(chunks.next()).rejects.toMatchObject({ problem: 'too-large' });
  });
});

describe('a tar', () => {
  const two = tar({ a: snapshot, b: snapshot });
  const secondAt = 512 + padded(snapshot).length;

  test('that has lost a header or its end does not pass for one of a single database', async () => {
    expect(await outcomeOf(withBitFlipped(two, secondAt))).toBe('damaged');
    expect(await outcomeOf(Buffer.from(two).fill(0, secondAt, secondAt + 512))).toBe('damaged');
    expect(await outcomeOf(two.subarray(0, secondAt))).toBe('cut-short');
  });

  test('takes a size from an extended header, as a file over 8 GiB has it', async () => {
    const preamble = new Pax({ size: snapshot.length }).encode();
    const file = Buffer.concat([preamble, tarHeader('db', 0), padded(snapshot), tar({ after: text })]);
    expect(await outcomeOf(file)).toBe(FIXTURE_SHA256);
  });

  test.each(['x^2', 'BZh'])('opens though its first name, %s, looks like a magic number', async (name) => {
    expect(await outcomeOf(tar({ [name]: snapshot }))).toBe(FIXTURE_SHA256);
  });

  test('gives the database as it arrives, and stops reading when it is closed', async () => {
    let given = 0;
    async function* huge() {
      yield Buffer.concat([tarHeader('db', 2 ** 32), snapshot]);
      for (; ; given++) yield Buffer.alloc(2 ** 20);
    }
    const source = huge();
    let taken = 0;
    for await (const { length } of new Unarchiver().open(source)) if ((taken += length) > 2 ** 24) break;
    expect(given).toBeLessThan(18);
    expect((await source.next()).done).toBe(true);
  });
});

test('a packer that cannot be read is named', async () => {
  await expect(opened(Buffer.from('fd377a585a000004', 'hex'))).rejects.toThrow('it is packed with xz');
});
