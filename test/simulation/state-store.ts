import type { StampedRevision } from '../../lib/model/history/replay-plan';
import type { OperatorRequest } from '../../lib/model/state/operator-request';
import type { ClusterRecord } from '../../lib/model/state/record';
import type { Spec } from '../../lib/model/state/spec';
import type { MemberStatus, Report, Reports } from '../../lib/model/state/status';
import { wallMsAt } from './clock';
import { Refusal } from './etcd-calls';
import type { Contents, History, StoredSegment, StoredSnapshot } from './history';
import type { World } from './world';

interface Origin {
  readonly generation: number;
  readonly clusterId: string;
  readonly at: number;
  readonly version: string;
  readonly withoutQuorum?: boolean;
  readonly tenure?: number;
  readonly successor?: string;
}

/** The two buckets. Like S3 they are strongly consistent: a read is stale only by the time that its reader takes. */
export class StateStore {
  spec?: Spec;
  /** The object's identity serves as its ETag. */
  record?: ClusterRecord;
  /** The number of mishaps that have the record deleted, until its last version is put back. */
  recordDeletions = 0;
  request?: OperatorRequest;
  readonly departures = new Set<string>();
  /** Newest first. */
  readonly snapshots: StoredSnapshot[] = [];
  /** By their last revision. */
  readonly log: StoredSegment[] = [];
  readonly handovers = new Map<string, string>();
  drill?: { readonly atMs: number; readonly hasFailed: boolean };
  private readonly statuses = new Map<string, { status: MemberStatus; at: number }>();

  constructor(private readonly world: World) {}

  readRecord(): ClusterRecord | undefined {
    return this.recordDeletions > 0 ? undefined : this.record;
  }

  /** Whether the record was still the one that the writer had read. */
  replaceRecord(record: ClusterRecord, seen: ClusterRecord | undefined): boolean {
    if (!seen || seen !== this.readRecord()) return false;
    this.world.invariants.checkRecordChange(seen, record);
    this.record = record;
    this.world.clock.stir();
    return true;
  }

  placeRequest(request: OperatorRequest | undefined): void {
    this.request = request;
    this.world.clock.stir();
  }

  saveSnapshot(contents: Contents, { generation, clusterId, at, version, ...rest }: Origin): StoredSnapshot {
    if (generation < (this.snapshots[0]?.manifest.generation ?? 0))
      throw new Refusal('its generation has been replaced');
    const { revision } = contents.history;
    const createdAt = new Date(wallMsAt(at)).toISOString();
    const manifest = {
      clusterId,
      generation,
      revision,
      createdAt,
      upTo: { revision, time: createdAt },
      etcdVersion: version,
      owner: this.world.name,
      ...rest,
    };
    const saved = { ...contents, key: `s3://${this.world.name}/${this.snapshots.length}`, manifest } as StoredSnapshot;
    this.snapshots.unshift(saved);
    this.snapshots.sort(({ manifest: a }, { manifest: b }) => b.generation - a.generation || b.revision - a.revision);
    return saved;
  }

  logOf(clusterId: string, from = 0): StoredSegment[] {
    return this.log.filter((segment) => segment.clusterId === clusterId && segment.last >= from);
  }

  addSegment(kind: 'changes' | 'gap', clusterId: string, stamps: readonly StampedRevision[], history?: History): void {
    const [first, last] = [stamps[0]!, stamps.at(-1)!];
    const span = { clusterId, first: first.revision, last: last.revision, firstAtMs: first.atMs, lastAtMs: last.atMs };
    this.log.splice(this.log.findLastIndex((each) => each.last <= span.last) + 1, 0, {
      ...span,
      key: `${clusterId} ${this.log.length}`,
      kind,
      stamps,
      history,
    });
  }

  writeStatus(status: MemberStatus): void {
    const before = this.statuses.get(status.name)?.status;
    this.statuses.set(status.name, { status, at: this.world.clock.now });
    if (!before || differsToOthers(before, status)) this.world.clock.stir();
  }

  readReports(): Reports {
    const reports = new Map<string, Report>();
    for (const [name, { status, at }] of this.statuses)
      reports.set(name, { status, ageSeconds: this.world.clock.now - at });
    return reports;
  }
}

const WATCHED = ['phase', 'acceptsClients', 'fault', 'launchVersion', 'volume', 'staged', 'answer'] as const;

function differsToOthers(before: MemberStatus, after: MemberStatus): boolean {
  const gistOfCopy = ({ copy }: MemberStatus) => [copy?.hasCaughtUp, copy?.trouble?.kind, copy?.cutover?.phase].join();
  const gistOfPair = ({ standby, handOver }: MemberStatus) =>
    [standby?.trouble?.kind, standby?.caughtUpFor, handOver?.survey].join();
  return (
    gistOfPair(before) !== gistOfPair(after) ||
    WATCHED.some((field) => before[field] !== after[field]) ||
    (after.copy !== undefined && gistOfCopy(before) !== gistOfCopy(after))
  );
}
