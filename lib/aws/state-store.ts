import { STATE_KEYS } from '../model/layout';
import { Drill } from '../model/state/drill';
import type { OperatorRequest } from '../model/state/operator-request';
import { ClusterRecord } from '../model/state/record';
import { Departure, DEPARTURE_FORMAT, Spec } from '../model/state/spec';
import { MemberStatus, type Report, type Reports } from '../model/state/status';
import { liveRequest, type LiveRequest } from '../model/state/stored-request';
import type { Bucket, Stored } from './bucket';

/** One cluster's state bucket. */
export class StateStore {
  constructor(readonly bucket: Bucket) {}

  async readSpec(): Promise<Spec | undefined> {
    return (await this.readStoredSpec())?.value;
  }

  readStoredSpec(): Promise<Stored<Spec> | undefined> {
    return this.bucket.read(STATE_KEYS.spec, Spec);
  }

  writeSpec(spec: Spec): Promise<void> {
    return this.bucket.write(STATE_KEYS.spec, spec);
  }

  replaceSpec(spec: Spec, etag: string): Promise<boolean> {
    return this.bucket.replace(STATE_KEYS.spec, spec, etag);
  }

  readRecord(): Promise<Stored<ClusterRecord> | undefined> {
    return this.bucket.read(STATE_KEYS.record, ClusterRecord);
  }

  /** Does nothing if there is a record already. */
  async createRecord(record: ClusterRecord): Promise<void> {
    await this.bucket.create(STATE_KEYS.record, record);
  }

  replaceRecord(record: ClusterRecord, etag: string): Promise<boolean> {
    return this.bucket.replace(STATE_KEYS.record, record, etag);
  }

  writeStatus(status: MemberStatus): Promise<void> {
    return this.bucket.write(STATE_KEYS.status(status.name), status);
  }

  async readReports(members: readonly { name: string }[]): Promise<Reports> {
    const reports = new Map<string, Report>();
    await Promise.all(
      members.map(async ({ name }) => {
        const stored = await this.bucket.read(STATE_KEYS.status(name), MemberStatus);
        if (stored) reports.set(name, { status: stored.value, ageSeconds: stored.ageSeconds });
      }),
    );
    return reports;
  }

  /** Undefined once it has expired, and if this release does not know its kind. */
  async readRequest(): Promise<OperatorRequest | undefined> {
    return (await this.readStoredRequest())?.value?.request;
  }

  /** An expired request has no value, only the tag with which to replace it. */
  readStoredRequest(): Promise<Stored<LiveRequest | undefined> | undefined> {
    return this.bucket.readWith(STATE_KEYS.request, liveRequest);
  }

  readDrill(): Promise<Stored<Drill> | undefined> {
    return this.bucket.read(STATE_KEYS.drill, Drill);
  }

  writeDrill(drill: Drill): Promise<void> {
    return this.bucket.write(STATE_KEYS.drill, drill);
  }

  announceDeparture(volumeId: string, member: string): Promise<void> {
    const departure: Departure = { format: DEPARTURE_FORMAT, member };
    return this.bucket.write(STATE_KEYS.departure(volumeId), departure);
  }

  async isDeparting(volumeId: string): Promise<boolean> {
    return (await this.bucket.read(STATE_KEYS.departure(volumeId), Departure)) !== undefined;
  }
}
