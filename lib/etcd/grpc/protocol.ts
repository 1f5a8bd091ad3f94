import { methodsOf } from './method';

export interface Messages {
  Empty: object;
  MemberId: { id: string };
  RangeRequest: { key: Buffer; rangeEnd?: Buffer; countOnly: boolean };
  RangeResponse: { header: Header; count: string };
  StatusResponse: {
    header: Header;
    version: string;
    dbSize: string;
    leader: string;
    errors: string[];
    dbSizeInUse: string;
    isLearner: boolean;
  };
  MemberListResponse: {
    members: { id: string; name: string; peerUrls: string[]; clientUrls: string[]; isLearner: boolean }[];
  };
  MemberAddRequest: { peerUrls: string[]; isLearner: boolean };
  MemberUpdateRequest: { id: string; peerUrls: string[] };
  AlarmRequest: { action: number; memberId?: string; alarm?: number };
  AlarmResponse: { alarms: { memberId: string; alarm: number }[] };
  CompactRequest: { revision: number; physical: boolean };
  HashRequest: { revision: number };
  HashResponse: { header: Header; hash: number; compactRevision: string };
  DowngradeRequest: { action: number; version: string };
  LoginRequest: { name: string; password: string };
  LoginResponse: { token: string };
}

interface Header {
  clusterId: string;
  memberId: string;
  revision: string;
}

/** The calls that operate a cluster. The field numbers are etcd's, and are the same in every version. */
const method = methodsOf<Messages>(`
  message Empty {}
  message Header { uint64 clusterId = 1; uint64 memberId = 2; int64 revision = 3; }
  message Member {
    uint64 id = 1; string name = 2; repeated string peerUrls = 3; repeated string clientUrls = 4; bool isLearner = 5;
  }
  message MemberId { uint64 id = 1; }
  message Alarm { uint64 memberId = 1; int32 alarm = 2; }

  message RangeRequest { bytes key = 1; bytes rangeEnd = 2; bool countOnly = 9; }
  message RangeResponse { Header header = 1; int64 count = 4; }
  message StatusResponse {
    Header header = 1; string version = 2; int64 dbSize = 3; uint64 leader = 4; repeated string errors = 8;
    int64 dbSizeInUse = 9; bool isLearner = 10;
  }
  message MemberListResponse { Header header = 1; repeated Member members = 2; }
  message MemberAddRequest { repeated string peerUrls = 1; bool isLearner = 2; }
  message MemberUpdateRequest { uint64 id = 1; repeated string peerUrls = 2; }
  message AlarmRequest { int32 action = 1; uint64 memberId = 2; int32 alarm = 3; }
  message AlarmResponse { repeated Alarm alarms = 2; }
  message CompactRequest { int64 revision = 1; bool physical = 2; }
  message HashRequest { int64 revision = 1; }
  message HashResponse { Header header = 1; uint32 hash = 2; int64 compactRevision = 3; }
  message DowngradeRequest { int32 action = 1; string version = 2; }
  message LoginRequest { string name = 1; string password = 2; }
  message LoginResponse { string token = 2; }
`);

export const ALARM_ACTIONS = { list: 0, raise: 1, disarm: 2 } as const;
export const ALARM_KINDS = ['NONE', 'NOSPACE', 'CORRUPT'];

export const METHODS = {
  range: method('KV/Range', 'RangeRequest', 'RangeResponse'),
  compact: method('KV/Compact', 'CompactRequest', 'Empty'),
  login: method('Auth/Authenticate', 'LoginRequest', 'LoginResponse'),
  status: method('Maintenance/Status', 'Empty', 'StatusResponse'),
  alarm: method('Maintenance/Alarm', 'AlarmRequest', 'AlarmResponse'),
  defragment: method('Maintenance/Defragment', 'Empty', 'Empty'),
  hash: method('Maintenance/HashKV', 'HashRequest', 'HashResponse'),
  downgrade: method('Maintenance/Downgrade', 'DowngradeRequest', 'Empty'),
  moveLeader: method('Maintenance/MoveLeader', 'MemberId', 'Empty'),
  memberList: method('Cluster/MemberList', 'Empty', 'MemberListResponse'),
  memberAdd: method('Cluster/MemberAdd', 'MemberAddRequest', 'Empty'),
  memberUpdate: method('Cluster/MemberUpdate', 'MemberUpdateRequest', 'Empty'),
  memberPromote: method('Cluster/MemberPromote', 'MemberId', 'Empty'),
  memberRemove: method('Cluster/MemberRemove', 'MemberId', 'Empty'),
};
