import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statfsSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  devicePath,
  formatDevice,
  growFileSystem,
  mountDevice,
  probeDevice,
} from '../../../lib/agent/linux/block-device';
import { run } from '../../../lib/os/run';
import { AttachedVolume, createVolumeFile, growVolumeFile } from '../../sandbox/tiers/host/volume';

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

// The larger one has a log of 1 GiB, which must not pass for room to grow.
test.each([1, 2048])('a mounted file system of %d GiB grows after its volume has', async (sizeGiB) => {
  const file = join(directory, `volume-${sizeGiB}`);
  const [dev, mountPoint] = [`${file}-dev`, `${file}-mount`];
  [dev, mountPoint].forEach((path) => mkdirSync(path));
  await createVolumeFile(file, { sizeGiB, encrypted: true });
  const volume = await AttachedVolume.attach('vol-0abc', file);
  const device = devicePath('vol-0abc').replace('/dev', dev);
  try {
    await volume.appearIn(dev);
    await formatDevice(device);
    await expect(growFileSystem(device, mountPoint)).rejects.toThrow(/is not mounted/);
    await mountDevice(device, mountPoint);
    writeFileSync(join(mountPoint, 'kept'), 'data');
    const before = statfsSync(mountPoint);
    expect(await probeDevice(device, mountPoint)).toEqual({ state: 'mounted' });

    await growVolumeFile(file, sizeGiB + 1);
    expect(await probeDevice(device, mountPoint)).toEqual({ state: 'mounted', canGrow: true });
    await growFileSystem(device, mountPoint);
    await growFileSystem(device, mountPoint);
    expect(await probeDevice(device, mountPoint)).toEqual({ state: 'mounted' });
    expect((statfsSync(mountPoint).blocks - before.blocks) * before.bsize).toBeGreaterThan(0.99 * 2 ** 30);
    expect(readFileSync(join(mountPoint, 'kept'), 'utf8')).toBe('data');
  } finally {
    await run(['umount', mountPoint], { answers: [32] });
    await volume.detach();
    rmSync(file);
  }
});
