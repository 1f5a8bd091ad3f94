import type { Replay } from '../../history/point-in-time';
import { SegmentReader } from '../../history/segment-reader';
import type { StandbyInput } from '../../model/agent/decide/step';
import { PermanentError } from '../../model/errors';
import { HANDOVER_FOLDER } from '../../model/layout';
import type { Manifest } from '../../model/snapshots/manifest';
import { baseFor, whyNotToFollow } from '../../model/standby/base';
import type { Tenure } from '../../model/standby/handover';
import type { Catalogue } from '../../snapshots/catalogue';
import { ChangeLog } from '../../snapshots/change-log';
import type { SnapshotIdentity } from '../../snapshots/format/age-header';
import { refuseRivals, sourceOf, type SnapshotSource } from '../../snapshots/source';
import type { Node } from '../node';
import { catalogueAt, handoversAt } from './tools';

const LOOK_EVERY_MS = 1_000;
/** For a primary that has just been created or promoted to take its first snapshot. */
const FIRST_SNAPSHOT_MS = 45_000;

export interface StandbyBase {
  readonly snapshot: SnapshotSource;
  readonly identities: readonly SnapshotIdentity[];
  readonly primary: Tenure;
  readonly replay: Replay;
}

/** What a standby is staged from. The log goes into the file, which is many times faster than through etcd. */
export async function findStandbyBase(
  node: Node,
  { standby, expected }: StandbyInput,
  signal: AbortSignal,
): Promise<StandbyBase> {
  const catalogue = catalogueAt(node, standby);
  const { store, prefix } = catalogue;
  const { owner = '', tenure = 0, clusterId } = await newestToFollow(node, catalogue, expected, signal);
  const snapshots = await catalogue.list();
  refuseRivals(catalogue, snapshots);
  const log = await new ChangeLog(store, prefix).from(clusterId, 0);
  const base = baseFor({ snapshots, log, dueMs: Date.now() - standby.delaySeconds * 1000 });
  if (base?.snapshot.manifest.clusterId !== clusterId)
    throw new Error(`The backups at ${catalogue.location} have just changed.`);

  // A standby that could not tell its primary to stop must not pass for one.
  await handoversAt(node, standby, owner)
    .register(node.self.stateBucket)
    .catch((cause: unknown) => {
      throw new Error(`Cannot write to ${catalogue.location}${HANDOVER_FOLDER}`, { cause });
    });
  const { key, manifest } = base.snapshot;
  const identities = node.keyring.identities(standby.keys);
  const changes = new SegmentReader(store, identities).revisions(base.chain, {
    after: manifest.revision,
    last: Infinity,
  });
  return {
    snapshot: sourceOf(catalogue, key, manifest),
    identities,
    primary: { owner, tenure },
    replay: { clusterId, changes: base.chain.length > 0 ? changes : undefined, notes: [] },
  };
}

async function newestToFollow(
  { self, clock }: Node,
  catalogue: Catalogue,
  expected: StandbyInput['expected'],
  signal: AbortSignal,
): Promise<Manifest> {
  for (const giveUpAtMs = performance.now() + FIRST_SNAPSHOT_MS; ; await clock.sleep(LOOK_EVERY_MS, signal)) {
    signal.throwIfAborted();
    const { manifest } = (await catalogue.newest()) ?? {};
    const reason = manifest ? whyNotToFollow(manifest, self.stateBucket, expected) : 'there is no snapshot';
    if (manifest && !reason) return manifest;
    if (performance.now() > giveUpAtMs)
      throw new PermanentError(`Cannot follow the backups at ${catalogue.location}: ${reason}`);
  }
}
