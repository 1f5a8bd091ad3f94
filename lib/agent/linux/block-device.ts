import { open, readFile, stat, statfs } from 'node:fs/promises';
import { run } from '../../os/run';
import type { VolumeState } from '../../model/agent/decide/observation';
import { looksUnwritten } from '../../model/machine/blank-disk';
import { ifExists } from '../../os/files';

const SAMPLE_BYTES = 4 * 1024 * 1024;
const FILE_SYSTEM = 'xfs';
/** An XFS label holds twelve characters. */
const LABEL = 'cdk-etcd';
const BLKID_FOUND_NOTHING = 2;
/** Volumes grow by whole GiB. A smaller difference is XFS's log, or a tail that it cannot use. */
const LEAST_GROWTH_BYTES = 2 ** 29;
const SECTOR_BYTES = 512;

/** NVMe numbers change from boot to boot. The serial number is the volume's id. */
export function devicePath(volumeId: string): string {
  return `/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_${volumeId.replace('-', '')}`;
}

export async function probeDevice(device: string, mountPoint: string): Promise<VolumeState> {
  const node = await ifExists(stat(device));
  if (!node) return { state: 'detached' };
  if ((await ifExists(stat(mountPoint)))?.dev === node.rdev) {
    // Serving must not depend on this question.
    const canGrow = await isSmallerThanDevice(mountPoint, node.rdev).catch(() => false);
    return { state: 'mounted', ...(canGrow && { canGrow }) };
  }

  const { code, stdout } = await run(['blkid', '--probe', '--output', 'export', device], {
    answers: [BLKID_FOUND_NOTHING],
  });
  if (code === BLKID_FOUND_NOTHING) {
    // blkid says the same of a device that it cannot read, so reading it is part of the proof.
    const unwritten = looksUnwritten(await readStart(device));
    return unwritten ? { state: 'blank' } : { state: 'unrecognised', detail: 'it holds data but no file system' };
  }
  const field = (name: string): string | undefined => new RegExp(`^${name}=(.*)$`, 'm').exec(stdout)?.[1];
  if (field('TYPE') === FILE_SYSTEM && field('LABEL') === LABEL) return { state: 'formatted' };
  return { state: 'unrecognised', detail: `it holds someone else's ${field('TYPE') ?? 'partitions'}` };
}

async function isSmallerThanDevice(mountPoint: string, deviceNumber: number): Promise<boolean> {
  const [major, minor] = [(deviceNumber >>> 8) & 0xfff, (deviceNumber & 0xff) | ((deviceNumber >>> 12) & 0xfff00)];
  const deviceBytes = Number(await readFile(`/sys/dev/block/${major}:${minor}/size`, 'utf8')) * SECTOR_BYTES;
  // This spares every probe a process, but leaves out the log, which on a large volume passes for room to grow.
  const { blocks, bsize } = await statfs(mountPoint);
  if (deviceBytes - blocks * bsize < LEAST_GROWTH_BYTES) return false;

  const { stdout } = await run(['xfs_growfs', '-n', mountPoint]);
  const [, blockBytes, blockCount] = /^data\s*=\s*bsize=(\d+)\s+blocks=(\d+)/m.exec(stdout) ?? [];
  return deviceBytes - Number(blockBytes) * Number(blockCount) >= LEAST_GROWTH_BYTES;
}

async function readStart(device: string): Promise<Buffer> {
  const handle = await open(device, 'r');
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(SAMPLE_BYTES), 0, SAMPLE_BYTES, 0);
    return buffer.subarray(0, bytesRead);
  } finally {
    await handle.close();
  }
}

/** Without -f, mkfs makes its own check for a file system, and refuses if it finds one. */
export async function formatDevice(device: string): Promise<void> {
  await run([`mkfs.${FILE_SYSTEM}`, '-q', '-L', LABEL, device]);
}

export async function mountDevice(device: string, mountPoint: string): Promise<void> {
  await run(['mount', '-t', FILE_SYSTEM, '-o', 'noatime,nodev,nosuid', device, mountPoint]);
}

export async function growFileSystem(device: string, mountPoint: string): Promise<void> {
  // Given a plain directory, xfs_growfs may take the root file system for the one that is meant.
  const { state } = await probeDevice(device, mountPoint);
  if (state !== 'mounted') throw new Error(`${device} is not mounted at ${mountPoint}.`);
  await run(['xfs_growfs', '-d', mountPoint]);
}
