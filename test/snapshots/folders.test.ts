import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Directory } from '../../lib/snapshots/directory';
import { snapshotAt } from '../../lib/snapshots/source';

/** The file that a folder stands for, or the refusal. */
async function chosen(files: string[], folder = ''): Promise<string> {
  const root = mkdtempSync(join(tmpdir(), 'folder-'));
  for (const file of files) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), '');
  }
  const answer = await snapshotAt({ store: new Directory(join(root, folder)), prefix: '' }).then(
    ({ location }) => location,
    (error: Error) => error.message,
  );
  rmSync(root, { recursive: true });
  return answer.replaceAll(`${root}/`, '');
}

test.each([
  ['etcd-2026-03-02.tar.gz', 'etcd-2026-01-01.db'],
  ['etcd-2026-03-02.db', 'etcd-2026-01-01.zip'],
  ['etcd-2026-03-02.tgz', 'etcd-2026-03-01.tar.zst.age'],
  ['snapshot_2026-03-02.db', 'certificates_2026-03-02.tar.gz'],
  ['etcd-2026-03-02.db', 'etcd-2026-03-02.tar.gz'],
  ['snapshot.db', 'pki.tar.gz'],
  ['snapshot.db', 'certs-2024-05-01.pem'],
  ['2024-05-01/etcd-2024-05-01.db', '2024-05-01/pki.tar.gz'],
  ['2024-05-01/snapshot.db', '2024-05-01/static-2024-05-01.yaml.gz'],
  ['etcd-20240501-101010.db', 'pki-20240501-101112.tar.gz'],
  ['etcd-snapshot-n1-1714557600', 'token.tar.gz'],
  ['v2/Full-00000000-20310007-1714557600.gz', 'v2/Incr-20310008-20310115-1714557900.gz'],
  ['etcd-2026-03-02.db', 'etcd-2026-03-03.db.part'],
  ['etcd-2026-03-02.db', 'etcd-2026-03-03.log'],
  ['2026-03-02/member/snap/db', '2026-03-01/member/snap/db'],
  ['etcd-2026-03-02_10:00:00/snapshot.db', 'etcd-2026-03-02_10:00:00/member/snap/db'],
  ['on-demand-a-1700000900.zip', '.metadata/on-demand-a-1700000900.zip'],
])('a folder gives %s, and not %s', async (newest, other) => {
  expect(await chosen([newest, other])).toBe(newest);
});

test.each([
  ['pki.tar.gz', 'data.tar.gz'],
  ['etcd-2026-01-01.db', 'data-2026-03-02.tar'],
  ['etcd-2026-01-01.db', 'etcd-2026-03-02.gz'],
  ['etcd-2026-01-01.db', 'etcd-2026-03-02.tar.xz'],
  ['etcd-2026-03-01.db', 'etcd-2026-03-02'],
  ['snapshot.db', 'member/snap/db'],
])('a folder of %s and %s names both', async (...files) => {
  expect((await chosen(files)).split('Choose from: ')[1]?.split(', ').sort()).toEqual(files.sort());
});

test.each(['data', 'data/member', 'data/member/snap'])("%s gives the member's database", async (folder) => {
  const files = ['db', '0000000000000002-00000000000186a1.snap', 'before-upgrade.db', 'db.2026-01-01'];
  const paths = files.map((name) => `data/member/snap/${name}`);
  expect(await chosen(paths, folder)).toBe('data/member/snap/db');
});

test("raft's files are no backups, whatever their folder is called", async () => {
  expect(await chosen(['db', '0000000000000002-00000000000186a1.snap', '00000000000186a1.snap.db'])).toBe('db');
});
