import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { EtcdClient } from '../../etcd/client';
import { readVersions } from '../../etcd/http/versions';
import { withScratchEtcd } from '../../etcd/programs/scratch-etcd';
import type { Task } from '../../model/agent/decide/step';
import { PermanentError } from '../../model/errors';
import { minorOf } from '../../model/upgrades/version';
import { saveEtcdSnapshot } from '../../snapshots/etcd-snapshot';
import { untilAborted } from '../../snapshots/until-aborted';
import type { Node } from '../node';
import { whileThereIsRoom } from '../volume/room';
import type { Say } from './tools';

/** The volume has just written the database twice, and may be slow. */
const PATIENCE_MS = 60_000;

/**
 * Takes a copy of this member's data through every release of an upgrade, beside the etcd that serves. The copy is a
 * snapshot of its own, since members may be unable to open those in the bucket.
 */
export async function rehearseUpgrade(
  { volume, installation, etcd, self }: Node,
  { running, versions }: Extract<Task, { kind: 'rehearseUpgrade' }>,
  say: Say,
  signal: AbortSignal,
): Promise<void> {
  // Where the loop clears up after an agent that was killed.
  const directory = join(volume.stagingDirectory, 'rehearsal');
  const [file, dataDirectory] = [join(directory, 'snapshot.db'), join(directory, 'data')];
  await rm(directory, { recursive: true, force: true });
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const own = etcd.connect(self.address);
  try {
    say('rehearsing: copying the data');
    await saveEtcdSnapshot(own, file, (chunks) => whileThereIsRoom(directory, untilAborted(chunks, signal)));
    await installation.tool(running).restoreForScratch(file, dataDirectory);
    await rm(file);
    let first: Contents | undefined;
    for (const version of [running, ...versions]) {
      say(`rehearsing on etcd ${version}`);
      const scratch = { ...installation.server(version), dataDirectory, forcesRaftSnapshot: true, signal };
      first = await withScratchEtcd(scratch, (client) => examine(client, version, first)).catch((cause: unknown) => {
        throw new PermanentError(`rehearsal on ${version}`, { cause });
      });
    }
  } finally {
    own.close();
    await rm(directory, { recursive: true, force: true });
  }
}

/** At one revision, since leases run out on the copy. */
interface Contents {
  readonly revision: number;
  readonly keys: number;
}

async function examine(client: EtcdClient, version: string, first?: Contents): Promise<Contents> {
  await untilRisen(client, minorOf(version));
  const revision = first?.revision ?? (await client.quorumRead(PATIENCE_MS));
  const keys = await client.countKeys(revision);
  if (first && keys !== first.keys) throw new Error(`it has ${keys} keys, of ${first.keys}`);
  await client.hash(0);
  // Each goes through the log, and so into a raft snapshot that has the new version.
  for (let entries = 0; entries < 3; entries++) await client.alarms(PATIENCE_MS);
  return { revision, keys };
}

/** etcd converts its files when it raises the cluster's version, and not as it starts. */
async function untilRisen({ connection }: EtcdClient, minor: number): Promise<void> {
  for (const giveUpAtMs = performance.now() + PATIENCE_MS; performance.now() < giveUpAtMs; await sleep(100)) {
    const { etcdcluster, storage = etcdcluster } = await readVersions(connection.target, PATIENCE_MS);
    if ([etcdcluster, storage].every((version) => version.startsWith(`3.${minor}.`))) return;
  }
  throw new Error("it does not raise the cluster's version");
}
