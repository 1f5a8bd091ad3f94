import { randomBytes, randomInt } from 'node:crypto';
import { constants, existsSync } from 'node:fs';
import { type FileHandle, mkdir, open, readFile, symlink, truncate } from 'node:fs/promises';
import path from 'node:path';
import { run } from '../../tools/programs';
import { waitFor } from './wait';

const MIB = 1024 ** 2;
const NOISE_BYTES = 8 * MIB;

export async function createVolumeFile(file: string, volume: { sizeGiB: number; encrypted: boolean }): Promise<void> {
  const size = volume.sizeGiB * 1024 * MIB;
  const handle = await open(file, 'wx');
  try {
    await handle.truncate(size);
    // A new encrypted EBS volume reads as noise, not as zeros. Probes look only at the two ends.
    for (const position of volume.encrypted ? [0, size - NOISE_BYTES] : []) {
      await handle.write(randomBytes(NOISE_BYTES), 0, NOISE_BYTES, position);
    }
  } finally {
    await handle.close();
  }
}

/** As on EBS, an attached device grows under whatever is mounted on it. */
export async function growVolumeFile(file: string, sizeGiB: number): Promise<void> {
  await truncate(file, sizeGiB * 1024 * MIB);
  const devices = await run('losetup', ['--associated', file, '--noheadings', '--output', 'NAME']);
  for (const device of devices.split(/\s+/).filter(Boolean)) await run('losetup', ['--set-capacity', device]);
}

/** A volume's file on a loop device. */
export class AttachedVolume {
  private constructor(
    readonly volumeId: string,
    private readonly loopDevice: string,
    private readonly keepAlive: FileHandle,
  ) {}

  static async attach(volumeId: string, file: string): Promise<AttachedVolume> {
    const loopDevice = (await run('losetup', ['--find', '--show', file])).trim();
    const keepAlive = await open(loopDevice, 'r');
    // Detaching an open device takes effect at its last close, so the kernel frees it even if this process is killed.
    await run('losetup', ['--detach', loopDevice]);
    return new AttachedVolume(volumeId, loopDevice, keepAlive);
  }

  /** Does what udev does on a Nitro instance, where the device's number says nothing about the volume. */
  async appearIn(devDirectory: string, number?: number): Promise<void> {
    const numbers = (await readFile(`/sys/class/block/${path.basename(this.loopDevice)}/dev`, 'utf8')).trim();
    const anyName = () => `nvme${randomInt(1, 1000)}n1`;
    let name = number === undefined ? anyName() : `nvme${number}n1`;
    while (existsSync(path.join(devDirectory, name))) name = anyName();
    await run('mknod', ['--mode=660', path.join(devDirectory, name), 'b', ...numbers.split(':')]);

    const byId = path.join(devDirectory, 'disk/by-id');
    await mkdir(byId, { recursive: true });
    await symlink(
      `../../${name}`,
      path.join(byId, `nvme-Amazon_Elastic_Block_Store_${this.volumeId.replace('-', '')}`),
    );
  }

  /** The kernel unmounts a dead machine's file systems in its own time, and refuses an exclusive open until then. */
  async waitUntilUnmounted(): Promise<void> {
    await waitFor(`${this.volumeId} to be unmounted`, async () => {
      const handle = await open(this.loopDevice, constants.O_RDONLY | constants.O_EXCL).catch(() => undefined);
      await handle?.close();
      return handle !== undefined;
    });
  }

  async detach(): Promise<void> {
    await this.keepAlive.close();
  }
}

/**
 * Runs `kill`, then discards what the machine had not yet written to its XFS volumes. Left alone, the kernel would
 * unmount them in good order, and a missing fsync would never show.
 */
export async function losingUnsyncedWrites(initPid: number, kill: () => Promise<void>): Promise<void> {
  const mounts = await readFile(`/proc/${initPid}/mounts`, 'utf8').catch(() => '');
  const held: FileHandle[] = [];
  try {
    for (const [, mountPoint] of mounts.matchAll(/^\/dev\/nvme\d+n1 (\S+) xfs /gm)) {
      // It may be gone already, if the machine was shutting down.
      const handle = await open(`/proc/${initPid}/root${mountPoint}`, 'r').catch(() => undefined);
      if (handle && (await isOnLoopDevice(handle))) held.push(handle);
      else await handle?.close();
    }
    await kill();
    for (const handle of held) await run('xfs_io', ['-x', '-c', 'shutdown', `/proc/${process.pid}/fd/${handle.fd}`]);
  } finally {
    await Promise.all(held.map((handle) => handle.close()));
  }
}

async function isOnLoopDevice(handle: FileHandle): Promise<boolean> {
  const LOOP_MAJOR = 7;
  const stats = await handle.stat().catch(() => undefined);
  return stats !== undefined && ((stats.dev >> 8) & 0xfff) === LOOP_MAJOR;
}
