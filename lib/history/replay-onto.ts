import { rm } from 'node:fs/promises';
import type { EtcdClient } from '../etcd/client';
import { Database } from '../etcd/database';
import { ClusterConnection } from '../etcd/grpc/cluster-connection';
import type { OfflineTool } from '../etcd/programs/offline';
import { withScratchEtcd, type ScratchEtcd } from '../etcd/programs/scratch-etcd';
import { Replayer } from '../replication/replayer';
import { saveEtcdSnapshot } from '../snapshots/etcd-snapshot';
import { untilAborted } from '../snapshots/until-aborted';
import { LastingLeases, madeToLast } from './lasting-leases';
import type { Changes } from './log-file';
import type { Replay } from './point-in-time';

export interface Replayed {
  readonly revision: number;
  /** Of the last revision, unless the snapshot had them all. */
  readonly time?: string;
}

export interface ReplayTools extends ScratchEtcd {
  readonly tool: OfflineTool;
  readonly signal: AbortSignal;
  readonly onProgress?: (revision: number) => void;
}

/** Takes a plain snapshot to a moment, in place. It ends with no digest. */
export async function replayOnto(file: string, replay: Replay, tools: ReplayTools): Promise<Replayed> {
  const database = new Database(file);
  const { leases, ...replayed } = await withLastingLeases(file, tools, async (client, copy, supply) => {
    const reached = await replayInto(copy, supply, replay.changes, tools);
    await saveEtcdSnapshot(client, file);
    return { ...reached, leases: await supply.atTheEnd(replay.roster?.leases) };
  });
  await database.replaceLeases(leases);
  if (replay.roster) await database.replaceAccess(replay.roster.access);
  return replayed;
}

/** Runs etcd on a plain snapshot, which is used up. The data directory is made and removed on the way. */
export async function withLastingLeases<T>(
  file: string,
  tools: ReplayTools,
  work: (client: EtcdClient, copy: ClusterConnection, supply: LastingLeases) => Promise<T>,
): Promise<T> {
  try {
    await tools.tool.restoreForScratch(file, tools.dataDirectory);
    await rm(file);
    const database = Database.inDataDirectory(tools.dataDirectory);
    const initial = database.leases();
    await database.replaceLeases(madeToLast(initial));
    return await withScratchEtcd({ ...tools, isWrittenTo: true }, async (client) => {
      const copy = new ClusterConnection([client.connection.target], { name: 'the restored data', maxReplyBytes: -1 });
      // Or it would wait for the etcd that has been killed.
      const close = (): void => copy.close();
      tools.signal.addEventListener('abort', close);
      try {
        return await work(client, copy, new LastingLeases(copy, initial));
      } finally {
        tools.signal.removeEventListener('abort', close);
        close();
      }
    });
  } finally {
    await rm(tools.dataDirectory, { recursive: true, force: true });
  }
}

export async function replayInto(
  copy: ClusterConnection,
  supply: LastingLeases,
  changes: Changes | undefined,
  { signal, onProgress }: ReplayTools,
): Promise<Replayed> {
  const replayer = await Replayer.start(copy, supply);
  let time: string | undefined;
  for await (const batch of changes ? untilAborted(changes, signal) : []) {
    const last = batch.at(-1);
    if (last && last.revision > replayer.revision) time = new Date(last.atMs).toISOString();
    await replayer.apply(batch);
    onProgress?.(replayer.revision);
  }
  await replayer.checkUntouched();
  return { revision: replayer.revision, time };
}
