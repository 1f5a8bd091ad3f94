// What real programs leave of a real etcd, read in each of the ways that a snapshot is.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { identityToRecipient } from 'age-encryption';
import { zipSync } from 'fflate';
import { Database } from '../../lib/etcd/database';
import { OpenSnapshot } from '../../lib/history/reading/open-snapshot';
import type { Manifest } from '../../lib/model/snapshots/manifest';
import { seal } from '../../lib/snapshots/file-format';
import { checkSnapshot, readSnapshot, saveSnapshotFile, type SnapshotSource } from '../../lib/snapshots/source';
import { until } from '../sandbox';
import { ensureTools } from '../sandbox/tools';
import { inChunks } from '../support/chunks';
import { LocalEtcd } from '../support/local-etcd';
import { IDENTITY } from '../support/sealed-files';

let etcd: LocalEtcd;
let member: Buffer;
let snapshot: Buffer;
const at = (path: string) => join(etcd.directory, path);
const sha256 = (bytes: Buffer) => createHash('sha256').update(bytes).digest('hex');
const tar = (...args: string[]) => execFileSync('tar', ['-c', ...args], { cwd: etcd.directory, maxBuffer: 2 ** 26 });
const sealed = async (bytes: Buffer) => buffer(await seal(inChunks(bytes), [await identityToRecipient(IDENTITY)]));

beforeAll(async () => {
  const build = (await ensureTools()).etcd['3.4'];
  etcd = await LocalEtcd.start({ build });
  for (const key of ['a', 'b', 'c']) await etcd.etcdctl('put', key, 'value'.repeat(500));
  await etcd.etcdctl('snapshot', 'save', at('snapshot.db'));
  await until('the commit', () => new Database(at('data/member/snap/db')).reach().revision === 4);
  await etcd.kill();
  const backup = ['backup', '--data-dir', at('data'), '--backup-dir', at('kubespray')];
  execFileSync(join(build.directory, 'etcdctl'), backup, { env: { ETCDCTL_API: '2' }, stdio: 'ignore' });
  // Each is 64 MB, nearly all of it zeros. What is left has a hole.
  for (const wal of ['data', 'kubespray'].map((folder) => at(`${folder}/member/wal`))) {
    for (const name of readdirSync(wal)) for (const size of [2 ** 15, 2 ** 20]) truncateSync(join(wal, name), size);
  }
  [member, snapshot] = [readFileSync(at('data/member/snap/db')), readFileSync(at('snapshot.db'))];
  writeFileSync(at('kubespray/snapshot.db'), snapshot);
});
afterAll(() => etcd.stop());

function sourceOf(file: Buffer, more: Partial<SnapshotSource> = {}) {
  const told: string[] = [];
  const open = async () => Readable.from([file]);
  return { location: 's3://old/backup', open, tell: (note: string) => told.push(note), told, ...more };
}

/** Each gives the plain snapshot. */
const READERS: Record<string, (source: SnapshotSource) => Promise<Buffer>> = {
  'into a file': async (source) => {
    rmSync(at('out'), { force: true });
    await saveSnapshotFile(source, [IDENTITY], at('out')).catch((error) => {
      if (!existsSync(at('out'))) throw error;
    });
    return readFileSync(at('out'));
  },
  'as a stream': (source) => buffer(readSnapshot(source, [IDENTITY])),
  'to be searched': async (source) => {
    const { spool, bytes } = await OpenSnapshot.open(source, [IDENTITY], (chunks) => chunks);
    const plain = spool.read(0, bytes);
    spool.close();
    return plain;
  },
};

describe.each(Object.entries(READERS))('read %s', (_, read) => {
  const NO_DIGEST = expect.stringMatching(/^s3:\/\/old\/backup has no digest/);
  const WAL = expect.stringContaining('may hold later writes');

  test.each<[string, () => Buffer | Promise<Buffer>, unknown[]]>([
    ['alone', () => member, [NO_DIGEST]],
    ['in gzip', () => gzipSync(member), [NO_DIGEST]],
    [
      'in a zip with a sidecar',
      () => Buffer.from(zipSync({ 'meta.json': Buffer.from('{}'), db: member })),
      [NO_DIGEST],
    ],
    ['in a tar of its directory', () => tar('data'), [NO_DIGEST, WAL]],
    ['in a tar.gz', () => tar('--gzip', '--format=pax', 'data'), [NO_DIGEST, WAL]],
    ['in a tar.zst.age', () => sealed(tar('data')), [NO_DIGEST, WAL]],
  ])("a member's database %s gets a digest, and the user is told", async (_, file, notes) => {
    const source = sourceOf(await file());
    const plain = await read(source);
    expect([sha256(plain.subarray(0, -32)), plain.subarray(-32).toString('hex')]).toEqual(
      Array(2).fill(sha256(member)),
    );
    expect(source.told).toEqual(notes);
  });

  test("kubespray's folder gives its snapshot, and not the v2 backup's database", async () => {
    const source = sourceOf(tar('--sort=name', 'kubespray'));
    expect([sha256(await read(source)), source.told]).toEqual([sha256(snapshot), []]);
  });

  test('a database that has lost a revision is refused', async () => {
    const name = (revision: number) => Buffer.from(`${String(revision).padStart(16, '0')}5f${'0'.repeat(16)}`, 'hex');
    const ruined = Buffer.from(member);
    for (let found; (found = ruined.indexOf(name(3))) >= 0;) name(9).copy(ruined, found);
    const source = sourceOf(gzipSync(ruined));
    await expect(read(source)).rejects.toThrow('Cannot read s3://old/backup: the database is damaged: revision 9');
    expect(source.told).toEqual([]);
  });

  test("a snapshot that is cut at its digest is said to be, and refused if it is cdk-etcd's", async () => {
    const cut = snapshot.subarray(0, -32);
    const source = sourceOf(cut);
    expect(sha256(await read(source))).toBe(sha256(snapshot));
    expect(source.told).toEqual([expect.stringContaining('a snapshot that was cut off at its digest')]);

    const manifest = { sha256: sha256(cut) } as Manifest;
    const location = 's3://old/0001-0000000000000000004-20261225T190531Z-a-0.db.zst.age';
    for (const ours of [{ manifest }, { location }]) {
      await expect(read(sourceOf(await sealed(cut), ours))).rejects.toThrow('it has no digest, though it was saved');
    }
  });
});

test.each(['gnu', 'pax'])(
  'a %s tar may have long names and a sparse log, but not a sparse database',
  async (format) => {
    const { sha256: digest, notes } = await checkSnapshot(sourceOf(tar('--sparse', `--format=${format}`, 'data')), []);
    expect([digest, notes?.length]).toEqual([sha256(member), 2]);

    const long = `${'folder'.repeat(30)}/${format}`;
    mkdirSync(at(long), { recursive: true });
    writeFileSync(at(`${long}/db`), member);
    truncateSync(at(`${long}/db`), 2 ** 21);
    await expect(checkSnapshot(sourceOf(tar('--sparse', `--format=${format}`, long)), [])).rejects.toThrow(
      `holds ${long}/db as a sparse file. Unpack it first`,
    );
  },
);

test('a stream is refused if its second reading, which checks it, is of other bytes', async () => {
  const files = [Buffer.concat([member, Buffer.alloc(512)]), member];
  const source = sourceOf(member, { open: async () => Readable.from(files.splice(0, 1)) });
  await expect(checkSnapshot(source, [])).rejects.toThrow('it changed while it was being read');
});

test('a pipe is not opened twice', async () => {
  execFileSync('mkfifo', [at('pipe')]);
  await expect(checkSnapshot(sourceOf(member, { location: at('pipe') }), [])).rejects.toThrow('Save it as a file');
});
