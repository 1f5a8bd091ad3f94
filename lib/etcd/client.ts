import { Client, credentials } from '@grpc/grpc-js';
import type { EtcdStatus } from '../model/observation';
import type { ClientCredentials } from './certificates';
import { METHODS, type Messages, type Method } from './protocol';

/** Short, because a call made during an election otherwise hangs for seven seconds. */
const READ_DEADLINE_MS = 2_000;
const CHANGE_DEADLINE_MS = 5_000;

export interface ListedMember {
  readonly id: string;
  readonly name: string;
  readonly peerUrl: string;
  readonly isLearner: boolean;
}

function toHex(decimal: string): string {
  return BigInt(decimal).toString(16);
}

function memberId(hex: string): Messages['MemberId'] {
  return { id: BigInt(`0x${hex}`).toString() };
}

/** A connection to one etcd member. It never retries, since a repeated membership change is not harmless. */
export class EtcdClient {
  private readonly grpc: Client;

  /** `serverName` is what the server's certificate must be valid for. */
  constructor(target: string, serverName: string, { ca, cert, key }: ClientCredentials) {
    this.grpc = new Client(target, credentials.createSsl(Buffer.from(ca), Buffer.from(key), Buffer.from(cert)), {
      'grpc.ssl_target_name_override': serverName,
      'grpc.max_receive_message_length': -1,
      'grpc.enable_retries': 0,
      'grpc.enable_http_proxy': 0,
      // A new client must not inherit a dead connection, or its back-off, from an old one.
      'grpc.use_local_subchannel_pool': 1,
    });
  }

  async status(): Promise<EtcdStatus> {
    const { header, version, dbSize, leader, isLearner } = await this.call(METHODS.status, {}, READ_DEADLINE_MS);
    return {
      version,
      clusterId: toHex(header.clusterId),
      memberId: toHex(header.memberId),
      isLeader: leader === header.memberId,
      isLearner,
      revision: Number(header.revision),
      databaseBytes: Number(dbSize),
    };
  }

  /** Succeeds only if the cluster has quorum and this member has applied all that was committed. */
  async quorumRead(): Promise<void> {
    await this.call(METHODS.range, { key: Buffer.from('health'), countOnly: true }, READ_DEADLINE_MS);
  }

  /** As this member knows it. After a quorum read it is up to date. */
  async members(): Promise<ListedMember[]> {
    const { members } = await this.call(METHODS.memberList, {}, READ_DEADLINE_MS);
    return members.map(({ id, name, peerUrls, isLearner }) => ({
      id: toHex(id),
      name,
      peerUrl: peerUrls[0] ?? '',
      isLearner,
    }));
  }

  async addLearner(peerUrl: string): Promise<void> {
    await this.call(METHODS.memberAdd, { peerUrls: [peerUrl], isLearner: true }, CHANGE_DEADLINE_MS);
  }

  async promote(id: string): Promise<void> {
    await this.call(METHODS.memberPromote, memberId(id), CHANGE_DEADLINE_MS);
  }

  async remove(id: string): Promise<void> {
    await this.call(METHODS.memberRemove, memberId(id), CHANGE_DEADLINE_MS);
  }

  /** Only the leader accepts this. */
  async moveLeader(toId: string): Promise<void> {
    await this.call(METHODS.moveLeader, memberId(toId), CHANGE_DEADLINE_MS);
  }

  /** The database file, then its SHA-256. */
  async *snapshot(deadlineMs: number): AsyncGenerator<Buffer> {
    const { path, encode, decode } = METHODS.snapshot;
    const stream = this.grpc.makeServerStreamRequest(path, encode, decode, {}, { deadline: Date.now() + deadlineMs });
    try {
      for await (const message of stream) yield (message as Messages['SnapshotResponse']).blob;
    } finally {
      stream.cancel();
    }
  }

  close(): void {
    this.grpc.close();
  }

  private call<Request, Response>(method: Method<Request, Response>, request: Request, ms: number): Promise<Response> {
    return new Promise((resolve, reject) => {
      const options = { deadline: Date.now() + ms };
      this.grpc.makeUnaryRequest(method.path, method.encode, method.decode, request, options, (error, response) => {
        if (error) reject(new Error(error.details));
        else resolve(response as Response);
      });
    });
  }
}
