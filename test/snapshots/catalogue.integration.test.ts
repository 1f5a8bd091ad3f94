import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { Catalogue } from '../../lib/snapshots/catalogue';
import { placeAt } from '../../lib/snapshots/location';
import { readSnapshot, snapshotAt } from '../../lib/snapshots/source';
import { fakeSnapshot } from '../support/fake-snapshot';
import { cdkEtcd } from '../support/run';
import { withBuckets } from '../support/s3-bucket';

const FIXTURE = join(__dirname, '../fixtures/snapshot-v1');
const world = withBuckets();
const catalogue = () => new Catalogue(world.bucket, 'snapshots/');
const scratch = (name: string) => join(world.sandbox.directory, `${world.bucket.name}-${name}`);
const cli = (...args: string[]) => cdkEtcd(world.sandbox.env, 'snapshot', ...args);

let identity: string;
beforeAll(async () => void (identity = await generateIdentity()));

async function publish(stream: Buffer | AsyncIterable<Buffer>, origin = {}) {
  const recipient = await identityToRecipient(identity);
  const defaults = { createdAt: '2027-01-01T00:00:00.000Z', clusterId: 'c1', generation: 1, revision: 7 };
  const chunks = Buffer.isBuffer(stream) ? Readable.from([stream]) : stream;
  return catalogue().publish(chunks, [recipient], {
    ...defaults,
    etcdVersion: '3.5.30',
    member: 'a-0',
    encryptedTo: [recipient],
    ...origin,
  });
}

test('a snapshot of several parts comes back whole', async () => {
  const original = fakeSnapshot(18 * 2 ** 20);
  const snapshot = await publish(original);
  expect(snapshot.key).toBe('snapshots/0001-0000000000000000007-20270101T000000.000Z-a-0.db.zst.age');
  expect(
    (
      await buffer(
        readSnapshot(await snapshotAt(await placeAt(world.bucket.url(snapshot.key), () => world.bucket)), [identity]),
      )
    ).equals(original),
  ).toBe(true);
});

test('a stream that is cut short or breaks off leaves nothing behind', async () => {
  async function* breaking() {
    yield fakeSnapshot(20 * 2 ** 20).subarray(0, 15 * 2 ** 20);
    throw new Error('connection reset');
  }
  await expect(publish(fakeSnapshot().subarray(0, 2000))).rejects.toThrow(/cut short/);
  await expect(publish(breaking())).rejects.toThrow(/connection reset/);
  expect(await world.bucket.keys('')).toEqual([]);
});

test.each([true, false])('a file added under the other suffix hides no snapshot (encrypted: %s)', async (encrypted) => {
  const { key } = await publish(fakeSnapshot());
  const plainKey = key.replace(/\.age$/, '');
  if (!encrypted) {
    const { manifest } = (await catalogue().newest())!;
    await world.bucket.write(key.replace(/\.db\.zst\.age$/, '.json'), { ...manifest, encryptedTo: [], fileBytes: 2 });
  }
  await world.bucket.write(plainKey, {});
  expect(await catalogue().list()).toMatchObject([{ key: encrypted ? key : plainKey }]);
});

test('a file without its manifest is not listed', async () => {
  const resume = world.sandbox.failRequests(({ path }) => path.includes('.json'), { status: 503, code: 'SlowDown' });
  await expect(publish(fakeSnapshot())).rejects.toThrow();
  resume();
  expect(await world.bucket.keys('')).toHaveLength(1);
  expect(await catalogue().list()).toEqual([]);
});

test('newest means by generation and revision, never by the clock', async () => {
  await publish(fakeSnapshot(), { revision: 9, createdAt: '2030-01-01T00:00:00.000Z' });
  await publish(fakeSnapshot(), { revision: 10 });
  await publish(fakeSnapshot(), { generation: 2, revision: 3 });
  await world.bucket.write('snapshots/notes.json', {});

  expect((await catalogue().list()).map(({ manifest }) => manifest.revision)).toEqual([3, 10, 9]);
  expect((await catalogue().newest())!.manifest.revision).toBe(3);
});

describe('the CLI', () => {
  const fetch = (source: string, identityText: string) => {
    writeFileSync(scratch('identity'), identityText);
    return cli('fetch', source, '--identity', scratch('identity'), '--out', scratch('out.db'));
  };

  test('opens a snapshot of format 1', async () => {
    for (const name of readdirSync(FIXTURE).filter((each) => each.startsWith('0001-'))) {
      await world.bucket.upload(`old/${name}`, Readable.from([readFileSync(join(FIXTURE, name))]));
    }
    const result = await fetch(world.bucket.url('old'), readFileSync(join(FIXTURE, 'identity.txt'), 'utf8'));
    expect(result).toMatchObject({ code: 0, stderr: '' });
    expect(readFileSync(scratch('out.db')).includes('kept-for-ever')).toBe(true);
  });

  test('takes an address with or without a slash, and an identity saved on Windows', async () => {
    const original = fakeSnapshot();
    const { key } = await publish(original);
    for (const source of ['snapshots', 'snapshots/', key].map((path) => world.bucket.url(path))) {
      expect(await fetch(source, `\uFEFF${identity}\r\n# a comment\r\n`)).toMatchObject({ code: 0 });
      expect(readFileSync(scratch('out.db')).equals(original)).toBe(true);
    }
    const listed = JSON.parse((await cli('list', world.bucket.url('snapshots'), '--json')).stdout);
    expect(listed.snapshots).toMatchObject([{ location: world.bucket.url(key), revision: 7 }]);
  });

  test('names the key that is missing, or the damage, and leaves no file', async () => {
    const { key, manifest } = await publish(fakeSnapshot(200_000));
    const wrongKey = await fetch(world.bucket.url(key), await generateIdentity());
    expect(wrongKey).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`encrypted to ${manifest.encryptedTo[0]}`),
    });

    const mistyped = await fetch(world.bucket.url(key), identity.slice(0, -2));
    expect(mistyped.stderr).toBe(`cdk-etcd: The key on line 1 of ${scratch('identity')} is cut short or mistyped.\n`);

    const file = await buffer(await world.bucket.download(key));
    await world.bucket.upload(key, Readable.from([file.subarray(0, 100_000)]));
    expect(await fetch(world.bucket.url(key), identity)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(key),
    });
    expect(existsSync(scratch('out.db'))).toBe(false);
    expect(readdirSync(world.sandbox.directory).filter((name) => name.endsWith('.part'))).toEqual([]);
  });

  test('exits with 2 for wrong usage', async () => {
    expect(await cli('fetch', 'Main')).toMatchObject({ code: 2, stderr: expect.stringContaining('--out') });
    expect(await cli('list', 's3:/backups')).toMatchObject({ code: 2, stderr: expect.stringContaining('s3://') });
  });
});
