import type { EtcdStatus, UpkeepView } from '../../model/agent/decide/observation';
import type { Situation } from '../../model/agent/decide/situation';
import { isDefragmentDue } from '../../model/agent/decide/upkeep';
import { messageOf } from '../../model/errors';
import { defragmentNeed, whyNoRoom } from '../../model/upkeep/space';
import type { Node } from '../node';

/** Time for watchers, the change log's among them, to read a revision before it is compacted. */
const COMPACT_AFTER_MS = 10_000;
/** Time for it to be compacted. */
const DEFRAGMENT_AFTER_MS = 30_000;

/** Offers a full database's revision once, a while after it was first seen. */
class RipeRevision {
  private seen?: { readonly revision: number; readonly atMs: number };
  private used?: number;

  constructor(private readonly afterMs: number) {}

  get value(): number | undefined {
    return this.seen && performance.now() - this.seen.atMs >= this.afterMs ? this.seen.revision : undefined;
  }

  note({ alarms, revision }: EtcdStatus): void {
    const isNew = alarms.includes('NOSPACE') && revision !== this.used;
    this.seen = isNew ? (this.seen ?? { revision, atMs: performance.now() }) : undefined;
  }

  use(): void {
    if (this.value !== undefined) [this.used, this.seen] = [this.value, undefined];
  }
}

/** Compacts and defragments when `decide` says so, and remembers what that needs to know of the past. */
export class SpaceKeeper {
  /** Why space that could be had is not. */
  problem?: string;
  private fragmentedSinceMs?: number;
  private lastDefragment?: { readonly atMs: number; readonly tookSeconds: number; readonly failure?: string };
  private readonly toCompact = new RipeRevision(COMPACT_AFTER_MS);
  private readonly toDefragment = new RipeRevision(DEFRAGMENT_AFTER_MS);

  constructor(private readonly node: Node) {}

  note(situation: Situation | undefined): Omit<UpkeepView, 'divergedIds'> {
    const nowMs = performance.now();
    if (situation?.local) this.update(situation, situation.local);
    const { fragmentedSinceMs = nowMs, lastDefragment: last } = this;
    return {
      fragmentedForSeconds: (nowMs - fragmentedSinceMs) / 1000,
      lastDefragment: last && { ...last, secondsAgo: (nowMs - last.atMs) / 1000 },
      compactableRevision: this.toCompact.value,
      mayHaveUncountedRoom: this.toDefragment.value !== undefined,
    };
  }

  async compact(revision: number): Promise<void> {
    await this.node.etcd.client(this.node.self.address).compact(revision);
    this.toCompact.use();
  }

  async defragment(): Promise<void> {
    const client = this.node.etcd.connect(this.node.self.address);
    const beganMs = performance.now();
    let failure: string | undefined;
    try {
      await client.defragment();
      this.toDefragment.use();
    } catch (error) {
      failure = messageOf(error);
      throw error;
    } finally {
      client.close();
      const atMs = performance.now();
      this.lastDefragment = { atMs, tookSeconds: (atMs - beganMs) / 1000, failure };
    }
  }

  private update(situation: Situation, local: EtcdStatus): void {
    const { record, disk, members = [] } = situation;
    const needsRoom = defragmentNeed(local, record.settings.quotaBytes) ?? local.alarms.includes('NOSPACE');
    this.fragmentedSinceMs = needsRoom ? (this.fragmentedSinceMs ?? performance.now()) : undefined;
    this.toCompact.note(local);
    this.toDefragment.note(local);

    const noRoom = isDefragmentDue(situation, local, members.length) ? whyNoRoom(local, disk.freeBytes) : undefined;
    const obstacle = noRoom ?? (needsRoom ? this.lastDefragment?.failure : undefined);
    this.problem = obstacle && `it cannot defragment: ${obstacle}`;
  }
}
