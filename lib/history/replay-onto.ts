import { rm } from 'node:fs/promises';
import { ClusterConnection } from '../etcd/grpc/cluster-connection';
import type { OfflineTool } from '../etcd/programs/offline';
import { withScratchEtcd, type ScratchEtcd } from '../etcd/programs/scratch-etcd';
import { saveEtcdSnapshot } from '../snapshots/etcd-snapshot';
import { Replayer } from '../replication/replayer';
import type { Changes } from './log-reader';

export interface Replayed {
  readonly revision: number;
  /** Of the last revision, unless the snapshot had them all. */
  readonly time?: string;
}

export interface ReplayTools extends ScratchEtcd {
  readonly tool: OfflineTool;
  readonly onProgress: (revision: number) => void;
}

/** Replaces a plain snapshot with one that has the changes too. The data directory is made and removed on the way. */
export async function replayOnto(file: string, changes: Changes, tools: ReplayTools): Promise<Replayed> {
  await tools.tool.restoreForScratch(file, tools.dataDirectory);
  await rm(file);
  try {
    return await withScratchEtcd({ ...tools, isWrittenTo: true }, async (client) => {
      const copy = new ClusterConnection([client.connection.target], { name: 'the restored data' });
      let replayer: Replayer | undefined;
      try {
        replayer = await Replayer.start(copy);
        let time: string | undefined;
        for await (const batch of changes) {
          const last = batch.at(-1);
          if (last && last.revision > replayer.revision) time = new Date(last.atMs).toISOString();
          await replayer.apply(batch);
          tools.onProgress(replayer.revision);
        }
        await saveEtcdSnapshot(client, file);
        await replayer.checkUntouched();
        return { revision: replayer.revision, time };
      } finally {
        await replayer?.close();
        copy.close();
      }
    });
  } finally {
    await rm(tools.dataDirectory, { recursive: true, force: true });
  }
}
