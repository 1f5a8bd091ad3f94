import { Bucket } from '../../aws/bucket';
import type { Observation } from '../../model/agent/decide/observation';
import { situationOf, type Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import { versionOf } from '../../model/history/roster';
import type { EncryptionConfig } from '../../model/snapshots/config';
import { snapshotTurn } from '../../model/snapshots/turn';
import type { Generation } from '../../model/state/record';
import { Catalogue, type Snapshot } from '../../snapshots/catalogue';
import { ChangeLog } from '../../snapshots/change-log';
import { accessOnDisk } from '../act/kept-access';
import type { Node } from '../node';
import { WorkQueue } from '../work-queue';
import { Eligibility } from './eligibility';

const STREAM_DEADLINE_MS = 30 * 60_000;
const STATUS_DEADLINE_MS = 20_000;
const RETRY_AFTER_MS = 30_000;

export interface TakeOptions {
  /** Why it must never be pruned. */
  readonly pin?: string;
  /** In place of the spec's keys. */
  readonly encryption?: readonly EncryptionConfig[];
}

export interface TakenSnapshot extends Snapshot {
  /** Its `s3://` address. */
  readonly location: string;
}

/** Takes this member's turns at the cluster's snapshots, beside the agent's loop so that neither holds up the other. */
export class SnapshotTaker {
  /** Why the last scheduled try failed, until this or another member succeeds. */
  error?: string;
  /** Also for other work that must not overlap a snapshot. */
  readonly queue = new WorkQueue();
  /** When the latest snapshot that this member knows of began, by generation. */
  private readonly lastMs = new Map<number, number>();
  private busy = false;
  private readonly eligibility = new Eligibility();
  private retryAtMs = 0;

  constructor(private readonly node: Node) {}

  consider(observation: Observation): void {
    const situation = this.eligibility.note(observation);
    // A copy takes no snapshots, so nothing would end the failure of the generation before it.
    if (!situation && situationOf(observation)?.record.generation?.phase === 'forming') this.error = undefined;
    if (!situation) return;
    // After a failure it looks even out of turn, or it would never learn that a snapshot has been taken since.
    const isDue = this.error !== undefined || this.isMyTurn(situation);
    if (this.busy || performance.now() < this.retryAtMs || !isDue) return;
    this.busy = true;
    void this.queue
      .add(() => this.takeTurn(situation))
      .then(() => (this.error = undefined))
      .catch((error: unknown) => {
        this.error = messageOf(error);
        this.retryAtMs = performance.now() + RETRY_AFTER_MS;
        this.node.log.write('error', `snapshot failed: ${this.error}`);
      })
      .finally(() => (this.busy = false));
  }

  /** Takes one now, after any that is under way. It needs no quorum, and then holds only what this member has. */
  take(situation: Situation, options: TakeOptions = {}): Promise<TakenSnapshot> {
    return this.queue.add(() => this.publish(situation, options));
  }

  /** For a log that has a break in it, up to this revision. */
  async takeUnlessPast(situation: Situation, revision: number): Promise<void> {
    await this.queue.add(async () => {
      const { manifest } = (await this.catalogue(situation).newest()) ?? {};
      const isPast =
        manifest?.clusterId === situation.record.generation?.clusterId && Number(manifest?.revision) >= revision;
      if (!isPast) await this.publish(situation, {});
    });
  }

  private isMyTurn({ members = [], self, spec, record }: Situation): boolean {
    const now = Date.now();
    const lastMs = record.generation && this.lastMs.get(record.generation.number);
    const everyMs = spec.snapshots.everySeconds * 1000;
    // A time far in the future comes from a wrong clock, and must not put snapshots off until then.
    const believable = lastMs !== undefined && lastMs <= now + everyMs ? lastMs : undefined;
    return (
      snapshotTurn(members, self.address, {
        everyMs,
        lastMs: believable,
        ableSinceMs: this.eligibility.sinceMs ?? now,
      }) <= now
    );
  }

  private async takeTurn(situation: Situation): Promise<void> {
    const newest = await this.catalogue(situation).newest();
    if (newest) {
      const { generation, createdAt } = newest.manifest;
      const begunMs = Math.min(Date.parse(createdAt), newest.storedAtMs, Date.now());
      this.lastMs.set(generation, Math.max(begunMs, this.lastMs.get(generation) ?? 0));
    }
    if (situation.record.generation && this.isMyTurn(situation)) await this.publish(situation, {});
  }

  private async publish(situation: Situation, { pin, encryption }: TakeOptions): Promise<TakenSnapshot> {
    const { self, keyring, etcd, log } = this.node;
    const { generation } = situation.record;
    if (!generation) throw new Error('the cluster has not formed yet');
    const catalogue = this.catalogue(situation);
    if (!this.lastMs.has(generation.number))
      await this.markReplaced(catalogue, generation).catch((error: unknown) =>
        log.write('warn', `cannot mark the history before the restore as replaced: ${messageOf(error)}`),
      );
    const { recipients, names } = await keyring.recipients(encryption ?? situation.spec.snapshots.encryption);
    const client = etcd.connect(self.address);
    try {
      const begun = new Date();
      // Where there is quorum, this brings in every write that was acknowledged before now.
      const withoutQuorum = await client.quorumRead().then(
        () => undefined,
        () => true,
      );
      const { clusterId, revision, version } = await client.status();
      if (clusterId !== generation.clusterId) throw new Error(`etcd here belongs to cluster ${clusterId}`);
      const access = accessOnDisk(this.node);
      const origin = {
        createdAt: begun.toISOString(),
        owner: catalogue.owner,
        clusterId,
        generation: generation.number,
        revision,
        etcdVersion: version,
        member: self.name,
        encryptedTo: names,
        withoutQuorum,
        accessVersion: access && versionOf(access),
      };
      const revisionNow = async (): Promise<number> => (await client.status(STATUS_DEADLINE_MS)).revision;
      const stream = client.snapshot(STREAM_DEADLINE_MS);
      const snapshot = await catalogue.publish(stream, recipients, origin, { pin, revisionNow });
      this.lastMs.set(generation.number, begun.getTime());
      this.error = undefined;
      const location = catalogue.store.url(snapshot.key);
      log.write('info', 'saved a snapshot', { location, revision });
      return { ...snapshot, location };
    } finally {
      client.close();
    }
  }

  /** Until this generation has a snapshot, nothing else at the location says that the one before is not the latest. */
  private async markReplaced(catalogue: Catalogue, { number, clusterId }: Generation): Promise<void> {
    const { manifest } = (await catalogue.newest()) ?? {};
    if (!manifest || !clusterId || manifest.generation >= number) return;
    await new ChangeLog(catalogue.store, catalogue.prefix).markReplaced(manifest, clusterId);
  }

  private catalogue({ spec: { snapshots } }: Situation): Catalogue {
    return new Catalogue(new Bucket(this.node.s3, snapshots.bucket), snapshots.prefix, this.node.self.stateBucket);
  }
}
