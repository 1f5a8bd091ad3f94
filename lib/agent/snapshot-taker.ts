import { Bucket } from '../aws/bucket';
import { situationOf, type Situation } from '../model/decide/situation';
import { messageOf } from '../model/errors';
import type { Observation } from '../model/observation';
import { snapshotTurn } from '../model/snapshot-turn';
import { Catalogue, type Snapshot } from '../snapshots/catalogue';
import { kmsRecipient } from '../snapshots/kms';
import type { Node } from './node';

const STREAM_DEADLINE_MS = 30 * 60_000;
const RETRY_AFTER_MS = 30_000;

/** Takes this member's turns at the cluster's snapshots, beside the agent's loop so that neither holds up the other. */
export class SnapshotTaker {
  /** Why the last try failed, until this or another member succeeds. */
  error?: string;
  private newest?: Snapshot;
  private busy = false;
  private ableSinceMs?: number;
  private retryAtMs = 0;

  constructor(private readonly node: Node) {}

  consider(observation: Observation): void {
    const situation = situationOf(observation);
    // Being listed means that this etcd belongs to the recorded cluster, so a stranger's data is never published.
    if (!situation?.listed?.healthy || !situation.disk.note.started?.acceptsClients) {
      this.ableSinceMs = undefined;
      return;
    }
    this.ableSinceMs ??= Date.now();
    if (this.busy || Date.now() < this.retryAtMs || !this.isMyTurn(situation)) return;
    this.busy = true;
    void this.takeTurn(situation)
      .then(() => (this.error = undefined))
      .catch((error: unknown) => {
        this.error = messageOf(error);
        this.retryAtMs = Date.now() + RETRY_AFTER_MS;
        this.node.log.write('error', `snapshot failed: ${this.error}`);
      })
      .finally(() => (this.busy = false));
  }

  private isMyTurn({ members = [], self, spec }: Situation): boolean {
    const now = Date.now();
    const lastMs = this.newest && Date.parse(this.newest.manifest.createdAt);
    const everyMs = spec.snapshots.everySeconds * 1000;
    // A time far in the future comes from a wrong clock, and must not put snapshots off until then.
    const believable = lastMs !== undefined && lastMs <= now + everyMs ? lastMs : undefined;
    return (
      snapshotTurn(members, self.address, { everyMs, lastMs: believable, ableSinceMs: this.ableSinceMs ?? now }) <= now
    );
  }

  private async takeTurn(situation: Situation): Promise<void> {
    const { self, s3, kms, etcd, log } = this.node;
    const { bucket, prefix, encryption } = situation.spec.snapshots;
    const catalogue = new Catalogue(new Bucket(s3, bucket), prefix);
    this.newest = await catalogue.newest(this.newest);
    const { generation } = situation.record;
    if (!generation || !this.isMyTurn(situation)) return;

    const client = etcd.connect(self.address);
    try {
      const { clusterId, revision, version } = await client.status();
      if (clusterId !== generation.clusterId) throw new Error(`etcd here belongs to cluster ${clusterId}`);
      const recipients = encryption.map((key) => (key.type === 'kms' ? kmsRecipient(kms, key.keyArn) : key.recipient));
      this.newest = await catalogue.publish(client.snapshot(STREAM_DEADLINE_MS), recipients, {
        createdAt: new Date().toISOString(),
        clusterId,
        generation: generation.number,
        revision,
        etcdVersion: version,
        member: self.name,
        encryptedTo: encryption.map((key) => (key.type === 'kms' ? key.keyArn : key.recipient)),
      });
      log.write('info', 'saved a snapshot', { location: catalogue.bucket.url(this.newest.key), revision });
    } finally {
      client.close();
    }
  }
}
