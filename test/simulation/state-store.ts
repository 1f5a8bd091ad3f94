import type { OperatorRequest } from '../../lib/model/state/operator-request';
import type { ClusterRecord } from '../../lib/model/state/record';
import type { Spec } from '../../lib/model/state/spec';
import type { MemberStatus, Report, Reports } from '../../lib/model/state/status';
import type { Snapshot } from './history';
import type { World } from './world';

/** The two buckets. Like S3 they are strongly consistent: a read is stale only by the time that its reader takes. */
export class StateStore {
  spec?: Spec;
  /** The object's identity serves as its ETag. */
  record?: ClusterRecord;
  /** The number of mishaps that have the record deleted, until its last version is put back. */
  recordDeletions = 0;
  request?: OperatorRequest;
  readonly departures = new Set<string>();
  readonly snapshots: Snapshot[] = [];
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

  saveSnapshot(snapshot: Omit<Snapshot, 'location'>): Snapshot {
    const saved = { ...snapshot, location: `s3://snapshots/${this.snapshots.length}` };
    this.snapshots.push(saved);
    return saved;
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
  return WATCHED.some((field) => before[field] !== after[field]);
}
