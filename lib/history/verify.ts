import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Database } from '../etcd/database';
import type { OfflineTool } from '../etcd/programs/offline';
import { withScratchEtcd } from '../etcd/programs/scratch-etcd';
import type { Changes } from './log-file';
import { replayOnto } from './replay-onto';

/** Ten years. */
const LASTING_SECONDS = 315_360_000;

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
 * Replays the changes onto a plain snapshot, which is used up, restores it, and starts etcd on it with no port open.
 * That reads every key and value.
 */
export async function proveRestorable(snapshotFile: string, tools: ProofTools, changes?: Changes): Promise<Proof> {
  const { etcd: binary, tool, env, workDirectory, signal = new AbortController().signal } = tools;
  await mkdir(workDirectory, { recursive: true });
  const directory = await mkdtemp(join(workDirectory, 'verify-'));
  const dataDirectory = join(directory, 'data');
  try {
    const base = changes && new Database(snapshotFile).reach().revision;
    const replayed = changes && (await replayOnto(snapshotFile, { changes }, { signal }));
    await tool.restoreForScratch(snapshotFile, dataDirectory);
    await rm(snapshotFile);
    // A lease that ended would add a revision.
    const database = Database.inDataDirectory(dataDirectory);
    await database.replaceLeases(new Map([...database.leases().keys()].map((id) => [id, LASTING_SECONDS])));
    return await withScratchEtcd({ binary, env, signal, dataDirectory }, async (client) => {
      const { revision } = await client.status();
      if (replayed && revision !== replayed.revision)
        throw new Error(`the replay ended at revision ${replayed.revision}, and etcd is at ${revision}`);
      const keys = await client.countKeys(base);
      // Revision 0 is the latest, even where that has been compacted.
      await client.hash(0);
      return { revision: base ?? revision, keys };
    });
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
