import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { devicePath, formatDevice, probeDevice } from '../../lib/agent/linux/block-device';
import { run } from '../../lib/etcd/run';

const directory = mkdtempSync(join(tmpdir(), 'disks-'));
const probe = (path: string) => probeDevice(path, join(directory, 'mount-point'));
afterAll(() => rmSync(directory, { recursive: true }));

function disk(name: string, start: Buffer | string = ''): string {
  const path = join(directory, name);
  writeFileSync(path, start);
  truncateSync(path, 512 * 2 ** 20);
  return path;
}

test('a volume is found by its id', () => {
  expect(devicePath('vol-0abc')).toBe('/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_vol0abc');
});

test('a new disk is blank until it is formatted, and is not formatted twice', async () => {
  for (const path of [disk('zeros'), disk('noise', randomBytes(8 * 2 ** 20))]) {
    expect(await probe(path)).toEqual({ state: 'blank' });
    await formatDevice(path);
    expect(await probe(path)).toEqual({ state: 'formatted' });
    await expect(formatDevice(path)).rejects.toThrow(/existing filesystem/);
  }
});

test("someone else's file system is not blank", async () => {
  const path = disk('theirs');
  await run(['mkfs.xfs', '-q', path]);
  expect(await probe(path)).toEqual({ state: 'unrecognised', detail: "it holds someone else's xfs" });
});

test('our own file system with its superblock wiped is not blank', async () => {
  const path = disk('wiped');
  await formatDevice(path);
  writeFileSync(path, Buffer.alloc(4096), { flag: 'r+' });
  expect(await probe(path)).toEqual({ state: 'unrecognised', detail: 'it holds data but no file system' });
});

test('a device that is missing or cannot be read is not blank', async () => {
  expect(await probe(join(directory, 'missing'))).toEqual({ state: 'detached' });
  mkdirSync(join(directory, 'unreadable'));
  await expect(probe(join(directory, 'unreadable'))).rejects.toThrow();
});
