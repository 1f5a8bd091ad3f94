import { parse, type Type } from 'protobufjs';

/** The part of etcd's gRPC API that cdk-etcd uses. The field numbers are etcd's, and are the same in every version. */
const { root } = parse(`
  syntax = "proto3";
  message Empty {}
  message Header { uint64 clusterId = 1; uint64 memberId = 2; int64 revision = 3; }
  message Member { uint64 id = 1; string name = 2; repeated string peerUrls = 3; bool isLearner = 5; }
  message MemberId { uint64 id = 1; }

  message RangeRequest { bytes key = 1; bool countOnly = 9; }
  message StatusResponse { Header header = 1; string version = 2; int64 dbSize = 3; uint64 leader = 4; bool isLearner = 10; }
  message MemberListResponse { Header header = 1; repeated Member members = 2; }
  message MemberAddRequest { repeated string peerUrls = 1; bool isLearner = 2; }
  message SnapshotResponse { bytes blob = 3; }
`);

/** 64-bit numbers travel as decimal strings: a member id does not fit in a JavaScript number. */
export interface Messages {
  Empty: object;
  MemberId: { id: string };
  RangeRequest: { key: Buffer; countOnly: boolean };
  StatusResponse: { header: Header; version: string; dbSize: string; leader: string; isLearner: boolean };
  MemberListResponse: { members: { id: string; name: string; peerUrls: string[]; isLearner: boolean }[] };
  MemberAddRequest: { peerUrls: string[]; isLearner: boolean };
  SnapshotResponse: { blob: Buffer };
}

interface Header {
  clusterId: string;
  memberId: string;
  revision: string;
}

export interface Method<Request, Response> {
  readonly path: string;
  readonly encode: (request: Request) => Buffer;
  readonly decode: (bytes: Buffer) => Response;
}

function method<Request extends keyof Messages, Response extends keyof Messages>(
  name: string,
  request: Request,
  response: Response,
): Method<Messages[Request], Messages[Response]> {
  const [input, output]: [Type, Type] = [root.lookupType(request), root.lookupType(response)];
  return {
    path: `/etcdserverpb.${name}`,
    encode: (message) => Buffer.from(input.encode(input.fromObject(message)).finish()),
    decode: (bytes) => output.toObject(output.decode(bytes), { longs: String, defaults: true }) as Messages[Response],
  };
}

export const METHODS = {
  range: method('KV/Range', 'RangeRequest', 'Empty'),
  status: method('Maintenance/Status', 'Empty', 'StatusResponse'),
  snapshot: method('Maintenance/Snapshot', 'Empty', 'SnapshotResponse'),
  moveLeader: method('Maintenance/MoveLeader', 'MemberId', 'Empty'),
  memberList: method('Cluster/MemberList', 'Empty', 'MemberListResponse'),
  memberAdd: method('Cluster/MemberAdd', 'MemberAddRequest', 'Empty'),
  memberPromote: method('Cluster/MemberPromote', 'MemberId', 'Empty'),
  memberRemove: method('Cluster/MemberRemove', 'MemberId', 'Empty'),
};
