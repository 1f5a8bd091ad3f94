import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { checkLog } from '../../history/check-log';
import { proveRestorable } from '../../history/verify';
import type { Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import { DRILL_FORMAT, type Drill } from '../../model/state/drill';
import type { Snapshot } from '../../snapshots/catalogue';
import { saveSnapshotFile, sourceOf } from '../../snapshots/source';
import { unlessAborted, untilAborted } from '../../snapshots/until-aborted';
import type { Node } from '../node';
import { whileThereIsRoom } from '../volume/room';
import { catalogueOf, type Result, type Terms, type Tools } from './tools';

export async function findDrill({ state }: Node): Result<'findDrill'> {
  const stored = await state.readDrill();
  return stored && { atMs: Date.now() - stored.ageSeconds * 1000, hasFailed: stored.value.failure !== undefined };
}

/** Proves that the newest snapshot restores and that the log is whole, or records why not. */
export async function drill(node: Node, { situation }: Terms<'drill'>, { signal }: Tools<'drill'>): Result<'drill'> {
  const { state, self, log } = node;
  const catalogue = catalogueOf(node, situation.spec);
  const newest = await catalogue.newest();
  if (!newest) return;
  // A drill that fails leaves the mark where it was, so that the next meets the same damage.
  const checked = (await state.readDrill())?.value.log;
  const result = await restore(node, situation, newest, checked, signal).catch((error: unknown) => {
    // One that was stopped says nothing of the backups.
    signal.throwIfAborted();
    return { failure: messageOf(error), log: checked };
  });
  const held: Drill = { format: DRILL_FORMAT, member: self.name, location: catalogue.store.url(newest.key), ...result };
  await state.writeDrill(held);
  log.write(held.failure ? 'error' : 'info', `the restore drill ${held.failure ? 'failed' : 'passed'}`, held);
}

async function restore(
  node: Node,
  { spec, record }: Situation,
  { key, manifest }: Snapshot,
  checked: Drill['log'],
  signal: AbortSignal,
): Promise<Pick<Drill, 'revision' | 'keys' | 'log'>> {
  const { volume, installation, keyring } = node;
  const catalogue = catalogueOf(node, spec);
  const workDirectory = volume.drillDirectory;
  const file = join(workDirectory, 'snapshot.db');
  await rm(workDirectory, { recursive: true, force: true });
  await mkdir(workDirectory, { mode: 0o700 });
  try {
    const identities = keyring.identities(spec.snapshots.encryption);
    const snapshot = sourceOf(catalogue, key, manifest);
    await saveSnapshotFile(snapshot, identities, file, (chunks) =>
      whileThereIsRoom(workDirectory, untilAborted(chunks, signal)),
    );
    const { clusterId } = manifest;
    const readAfter = checked?.clusterId === clusterId ? checked.revision : 0;
    const log = await unlessAborted(checkLog(catalogue, manifest, identities, { readAfter }), signal);
    const { binary, env } = installation.server(record.version);
    const tools = { etcd: binary, tool: installation.tool(record.version, signal), env, workDirectory, signal };
    const { revision, keys } = await proveRestorable(file, tools, log.changes);
    return { revision, keys, log: { clusterId, revision: log.revision } };
  } finally {
    await rm(workDirectory, { recursive: true, force: true });
  }
}
