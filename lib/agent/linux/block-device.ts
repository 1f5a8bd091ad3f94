import { open, stat } from 'node:fs/promises';
import { looksUnwritten } from '../../model/blank-disk';
import type { VolumeState } from '../../model/observation';
import { ifExists } from '../files';
import { run } from '../../etcd/run';

const SAMPLE_BYTES = 4 * 1024 * 1024;
const FILE_SYSTEM = 'xfs';
/** An XFS label holds twelve characters. */
const LABEL = 'cdk-etcd';
const BLKID_FOUND_NOTHING = 2;

/** NVMe numbers change from boot to boot. The serial number is the volume's id. */
export function devicePath(volumeId: string): string {
  return `/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_${volumeId.replace('-', '')}`;
}

export async function probeDevice(device: string, mountPoint: string): Promise<VolumeState> {
  const node = await ifExists(stat(device));
  if (!node) return { state: 'detached' };
  if ((await ifExists(stat(mountPoint)))?.dev === node.rdev) return { state: 'mounted' };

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
