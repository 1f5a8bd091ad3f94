import type { ListedMember } from '../model/agent/etcd-view';
import type { EtcdStatus } from '../model/agent/decide/observation';
import { messageOf } from '../model/errors';
import type { KeyspaceHash } from '../model/upkeep/divergence';
import { Connection, type Target } from './grpc/connection';
import { DATA_METHODS } from './grpc/data-protocol';
import { ALARM_ACTIONS, ALARM_KINDS, METHODS, type Messages } from './grpc/protocol';
import { snapshotStream } from './grpc/snapshot-stream';

/** Short, because a call made during an election otherwise hangs for seven seconds. */
const READ_DEADLINE_MS = 2_000;
const CHANGE_DEADLINE_MS = 5_000;
/** For calls that read the whole database. */
const SCAN_DEADLINE_MS = 120_000;
/** It rewrites the whole database, and goes on whether or not the caller is still waiting. */
const DEFRAGMENT_DEADLINE_MS = 30 * 60_000;

const DOWNGRADE_ACTIONS = { enable: 1, cancel: 2 } as const;

export interface Alarm {
  readonly memberId: string;
  readonly kind: string;
}

function toHex(decimal: string): string {
  return BigInt(decimal).toString(16);
}

function memberId(hex: string): Messages['MemberId'] {
  return { id: BigInt(`0x${hex}`).toString() };
}

/** Operates one etcd member. It never retries, since a repeated membership change is not harmless. */
export class EtcdClient {
  readonly connection: Connection;

  constructor(target: Target) {
    this.connection = new Connection(target);
  }

  async status(deadlineMs = READ_DEADLINE_MS): Promise<EtcdStatus> {
    const status = await this.connection.call(METHODS.status, {}, deadlineMs);
    const { header, version, dbSize, dbSizeInUse, leader, isLearner, errors } = status;
    return {
      version,
      clusterId: toHex(header.clusterId),
      memberId: toHex(header.memberId),
      isLeader: leader === header.memberId,
      isLearner,
      revision: Number(header.revision),
      databaseBytes: Number(dbSize),
      // Before 3.4 etcd does not say.
      databaseBytesInUse: Number(dbSizeInUse) || Number(dbSize),
      // Read from here because listing them is a write to every member's log.
      alarms: ALARM_KINDS.filter((kind) => errors.some((error) => error.includes(`alarm:${kind}`))),
      corruptIds: errors.flatMap((error) => /memberID:(\d+)\s+alarm:CORRUPT/.exec(error)?.[1] ?? []).map(toHex),
    };
  }

  /** Succeeds only if the cluster has quorum and this member has applied all that was committed. Returns its revision. */
  async quorumRead(deadlineMs = READ_DEADLINE_MS): Promise<number> {
    const request = { key: Buffer.from('health'), countOnly: true };
    return Number((await this.connection.call(METHODS.range, request, deadlineMs)).header.revision);
  }

  /** Revision 0 is the latest. */
  async countKeys(revision = 0): Promise<number> {
    const everything = { key: Buffer.of(0), rangeEnd: Buffer.of(0), countOnly: true, revision };
    return Number((await this.connection.call(DATA_METHODS.range, everything, SCAN_DEADLINE_MS)).count);
  }

  /** Reads every key and value up to a revision. From etcd 3.3. */
  async hash(revision: number): Promise<KeyspaceHash> {
    const { header, hash, compactRevision } = await this.connection.call(METHODS.hash, { revision }, SCAN_DEADLINE_MS);
    return { hash, revision: revision || Number(header.revision), compactRevision: Number(compactRevision) };
  }

  async alarms(deadlineMs = CHANGE_DEADLINE_MS): Promise<Alarm[]> {
    const { alarms } = await this.connection.call(METHODS.alarm, { action: ALARM_ACTIONS.list }, deadlineMs);
    return alarms.map((each) => ({ memberId: toHex(each.memberId), kind: ALARM_KINDS[each.alarm] ?? 'unknown' }));
  }

  /** Each by the id that it was raised under. After a restore that is no longer any member's. */
  async disarm(onlyKind?: string): Promise<void> {
    const { alarms } = await this.connection.call(METHODS.alarm, { action: ALARM_ACTIONS.list }, CHANGE_DEADLINE_MS);
    for (const alarm of alarms.filter((each) => !onlyKind || ALARM_KINDS[each.alarm] === onlyKind)) {
      await this.connection.call(METHODS.alarm, { ...alarm, action: ALARM_ACTIONS.disarm }, CHANGE_DEADLINE_MS);
    }
  }

  /** For the whole cluster. It returns once this member has deleted the old revisions, or if somebody already has. */
  async compact(revision: number): Promise<void> {
    await this.connection.call(METHODS.compact, { revision, physical: true }, SCAN_DEADLINE_MS).catch((error) => {
      if (!messageOf(error).includes('has been compacted')) throw error;
    });
  }

  /** This member answers no reads or writes meanwhile. */
  async defragment(): Promise<void> {
    await this.connection.call(METHODS.defragment, {}, DEFRAGMENT_DEADLINE_MS);
  }

  /** Before 3.5 there is no call that asks, so it tries a login that cannot succeed. */
  async isAuthEnabled(): Promise<boolean> {
    try {
      await this.connection.call(METHODS.login, { name: '', password: '' }, CHANGE_DEADLINE_MS);
      return true;
    } catch (error) {
      if (!/authentication (failed|is not enabled)/.test(messageOf(error))) throw error;
      return messageOf(error).includes('failed');
    }
  }

  /** `minor` is such as `3.5`. etcd validates it before it enables anything. */
  async downgrade(action: keyof typeof DOWNGRADE_ACTIONS, minor = ''): Promise<void> {
    const request = { action: DOWNGRADE_ACTIONS[action], version: minor };
    await this.connection.call(METHODS.downgrade, request, CHANGE_DEADLINE_MS);
  }

  /** As this member knows it. After a quorum read it is up to date. */
  async members(): Promise<ListedMember[]> {
    const { members } = await this.connection.call(METHODS.memberList, {}, READ_DEADLINE_MS);
    return members.map((member) => ({ ...member, id: toHex(member.id) }));
  }

  async addLearner(peerUrl: string): Promise<void> {
    await this.connection.call(METHODS.memberAdd, { peerUrls: [peerUrl], isLearner: true }, CHANGE_DEADLINE_MS);
  }

  /** For voters only: before 3.5.31 it also promotes a learner. */
  async updatePeerUrl(id: string, peerUrl: string): Promise<void> {
    await this.connection.call(METHODS.memberUpdate, { ...memberId(id), peerUrls: [peerUrl] }, CHANGE_DEADLINE_MS);
  }

  async promote(id: string): Promise<void> {
    await this.connection.call(METHODS.memberPromote, memberId(id), CHANGE_DEADLINE_MS);
  }

  async remove(id: string): Promise<void> {
    await this.connection.call(METHODS.memberRemove, memberId(id), CHANGE_DEADLINE_MS);
  }

  /** Only the leader accepts this. */
  async moveLeader(toId: string): Promise<void> {
    await this.connection.call(METHODS.moveLeader, memberId(toId), CHANGE_DEADLINE_MS);
  }

  /** The database file, then its SHA-256. */
  snapshot(deadlineMs: number): AsyncGenerator<Buffer> {
    return snapshotStream(this.connection, deadlineMs);
  }

  close(): void {
    this.connection.close();
  }
}
