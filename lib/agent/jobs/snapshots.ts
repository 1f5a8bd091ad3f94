import type { Situation } from '../../model/agent/decide/situation';
import type { SnapshotTime } from '../../model/agent/jobs';
import { messageOf } from '../../model/errors';
import { versionOf } from '../../model/history/roster';
import { withExtraKeys, type EncryptionConfig } from '../../model/snapshots/config';
import type { Generation } from '../../model/state/record';
import type { Catalogue, Snapshot } from '../../snapshots/catalogue';
import { ChangeLog } from '../../snapshots/change-log';
import { untilAborted } from '../../snapshots/until-aborted';
import type { Node } from '../node';
import { catalogueOf, withOwnEtcd, type Result, type Terms } from './tools';

const STREAM_DEADLINE_MS = 30 * 60_000;
const STATUS_DEADLINE_MS = 20_000;

export interface SaveOptions {
  /** Why it must never be pruned. */
  readonly pin?: string;
  readonly extraKeys?: readonly EncryptionConfig[];
}

export interface Saved extends Snapshot, SnapshotTime {
  /** Its `s3://` address. */
  readonly location: string;
}

export async function findSnapshot(node: Node, { situation }: Terms<'findSnapshot'>): Result<'findSnapshot'> {
  const newest = await catalogueOf(node, situation.spec).newest();
  if (!newest) return undefined;
  const { generation, revision, createdAt } = newest.manifest;
  return { generation, revision, createdAtMs: Date.parse(createdAt), storedAtMs: newest.storedAtMs };
}

/** It needs no quorum, and then holds only what this member has. */
export async function saveSnapshot(
  node: Node,
  { spec, record: { generation, tenure, steppedDown } }: Situation,
  signal: AbortSignal,
  { pin, extraKeys = [] }: SaveOptions = {},
): Promise<Saved> {
  const { self, keyring, log } = node;
  if (!generation) throw new Error('the cluster has not formed yet');
  const catalogue = catalogueOf(node, spec);
  await markReplaced(catalogue, generation).catch((error: unknown) =>
    log.write('warn', `cannot mark the history before the restore as replaced: ${messageOf(error)}`),
  );
  const { recipients, names } = await keyring.recipients(withExtraKeys(spec.snapshots.encryption, extraKeys));
  return withOwnEtcd(node, signal, async (client) => {
    const begun = new Date();
    // Where there is quorum, this brings in every write that was acknowledged before now.
    const withoutQuorum = await client.quorumRead().then(
      () => undefined,
      () => true,
    );
    const { clusterId, revision, version } = await client.status();
    if (clusterId !== generation.clusterId) throw new Error(`etcd here belongs to cluster ${clusterId}`);
    const access = node.access.onDisk();
    const origin = {
      createdAt: begun.toISOString(),
      owner: catalogue.owner,
      clusterId,
      generation: generation.number,
      tenure,
      everySeconds: spec.snapshots.everySeconds,
      successor: steppedDown?.successor.owner,
      revision,
      etcdVersion: version,
      member: self.name,
      encryptedTo: names,
      withoutQuorum,
      accessVersion: access && versionOf(access),
    };
    const revisionNow = async (): Promise<number> => (await client.status(STATUS_DEADLINE_MS)).revision;
    const stream = untilAborted(client.snapshot(STREAM_DEADLINE_MS), signal);
    const snapshot = await catalogue.publish(stream, recipients, origin, { pin, revisionNow });
    const location = catalogue.store.url(snapshot.key);
    log.write('info', 'saved a snapshot', { location, revision });
    return { ...snapshot, location, generation: generation.number, revision, atMs: begun.getTime() };
  });
}

/** Until this generation has a snapshot, nothing else at the location says that the one before is not the latest. */
async function markReplaced(catalogue: Catalogue, { number, clusterId }: Generation): Promise<void> {
  const { manifest } = (await catalogue.newest()) ?? {};
  if (!manifest || !clusterId || manifest.generation >= number) return;
  await new ChangeLog(catalogue.store, catalogue.prefix).markReplaced(manifest, clusterId);
}
