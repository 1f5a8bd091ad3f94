import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { OfflineTool } from '../etcd/programs/offline';
import type { Changes } from './log-file';
import { replayInto, withLastingLeases } from './replay-onto';

export interface ProofTools {
  /** The path of etcd itself. */
  readonly etcd: string;
  readonly tool: OfflineTool;
  readonly env?: Readonly<Record<string, string>>;
  /** Needs room for one more copy of the snapshot. Nothing is left in it. */
  readonly workDirectory: string;
  readonly signal?: AbortSignal;
}

/** Of the snapshot itself. */
export interface Proof {
  readonly revision: number;
  readonly keys: number;
}

/**
 * Restores a plain snapshot, which is used up, and starts etcd on it with no port open. That reads every key and value,
 * and then takes the changes.
 */
export async function proveRestorable(snapshotFile: string, tools: ProofTools, changes?: Changes): Promise<Proof> {
  const { etcd: binary, tool, env, workDirectory, signal = new AbortController().signal } = tools;
  await mkdir(workDirectory, { recursive: true });
  const directory = await mkdtemp(join(workDirectory, 'verify-'));
  const scratch = { binary, tool, env, signal, dataDirectory: join(directory, 'data') };
  try {
    return await withLastingLeases(snapshotFile, scratch, async (client, copy, leases) => {
      const { revision } = await client.status();
      const keys = await client.countKeys();
      // Revision 0 is the latest, even where that has been compacted.
      await client.hash(0);
      await replayInto(copy, leases, changes, scratch);
      return { revision, keys };
    });
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
