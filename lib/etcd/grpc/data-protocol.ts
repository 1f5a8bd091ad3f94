import type { KeyRange } from '../../model/replication/key-range';
import { methodsOf } from './method';

export interface KeyValue {
  readonly key: Buffer;
  readonly createRevision: string;
  readonly modRevision: string;
  readonly version: string;
  readonly value: Buffer;
  readonly lease: string;
}

export interface WatchEvent {
  readonly isDelete: boolean;
  readonly kv: KeyValue;
}

export interface RangeRequest extends Partial<KeyRange> {
  readonly key: Buffer;
  readonly limit?: number;
  readonly revision?: number;
  readonly keysOnly?: boolean;
  readonly countOnly?: boolean;
}

export interface PutRequest {
  readonly key: Buffer;
  readonly value?: Buffer;
  readonly lease?: string;
}

export type Operation =
  | { readonly range: RangeRequest }
  | { readonly put: PutRequest }
  | { readonly remove: { readonly key: Buffer; readonly rangeEnd?: Buffer } };

export interface Comparison {
  readonly key: Buffer;
  readonly target: 'VERSION' | 'MOD';
  readonly result?: 'EQUAL' | 'GREATER' | 'LESS';
  readonly version?: number;
  readonly modRevision?: number;
}

export interface TxnRequest {
  readonly compare?: readonly Comparison[];
  readonly success?: readonly Operation[];
  readonly failure?: readonly Operation[];
}

export interface Header {
  readonly clusterId: string;
  readonly revision: string;
}

export interface DataMessages {
  RangeRequest: RangeRequest;
  RangeResponse: { header: Header; kvs: KeyValue[]; more: boolean; count: string };
  PutRequest: PutRequest;
  TxnRequest: TxnRequest;
  TxnResponse: { header: Header; succeeded: boolean; responses: { range: DataMessages['RangeResponse'] | null }[] };
  /** For a transaction whose single results are of no interest, which then need no decoding. */
  Outcome: { header: Header; succeeded: boolean };
  Reply: { header: Header };
  WatchRequest: { create: KeyRange & { startRevision: number; fragment: boolean } };
  /** Without its events, which `WatchMessages` picks out. */
  WatchResponse: { canceled: boolean; compactRevision: string; cancelReason: string; fragment: boolean };
  WatchEvents: { events: { isDelete: boolean; kv: KeyValue | null }[] };
  Empty: object;
  CompactRequest: { revision: number; physical?: boolean };
  LeaseId: { id: string };
  GrantRequest: { ttl: number; id: string };
  LeaseTimeRequest: { id: string; keys: boolean };
  LeaseTime: { id: string; ttl: string; grantedTtl: string; keys: Buffer[] };
  LeaseList: { leases: { id: string }[] };
}

/** It is the same on disk. */
export const KEY_VALUE = `message KeyValue {
  bytes key = 1; int64 createRevision = 2; int64 modRevision = 3; int64 version = 4; bytes value = 5; int64 lease = 6;
}`;

/** The calls that read and write data. The field numbers are etcd's. Older versions ignore those they lack. */
const method = methodsOf<DataMessages>(`
  message Empty {}
  message Header { uint64 clusterId = 1; int64 revision = 3; }
  message Reply { Header header = 1; }
  ${KEY_VALUE}
  message RangeRequest {
    bytes key = 1; bytes rangeEnd = 2; int64 limit = 3; int64 revision = 4; bool keysOnly = 8; bool countOnly = 9;
  }
  message RangeResponse { Header header = 1; repeated KeyValue kvs = 2; bool more = 3; int64 count = 4; }
  message PutRequest { bytes key = 1; bytes value = 2; int64 lease = 3; }
  message DeleteRequest { bytes key = 1; bytes rangeEnd = 2; }
  message Operation { RangeRequest range = 1; PutRequest put = 2; DeleteRequest remove = 3; }
  message Result { RangeResponse range = 1; }
  message Comparison {
    enum Result { EQUAL = 0; GREATER = 1; LESS = 2; }
    enum Target { VERSION = 0; MOD = 2; }
    Result result = 1; Target target = 2; bytes key = 3;
    oneof operand { int64 version = 4; int64 modRevision = 6; }
  }
  message TxnRequest { repeated Comparison compare = 1; repeated Operation success = 2; repeated Operation failure = 3; }
  message TxnResponse { Header header = 1; bool succeeded = 2; repeated Result responses = 3; }
  message Outcome { Header header = 1; bool succeeded = 2; }

  message CompactRequest { int64 revision = 1; bool physical = 2; }

  message WatchCreate { bytes key = 1; bytes rangeEnd = 2; int64 startRevision = 3; bool fragment = 8; }
  message WatchRequest { WatchCreate create = 1; }
  message WatchResponse { bool canceled = 4; int64 compactRevision = 5; string cancelReason = 6; bool fragment = 7; }
  message Event { bool isDelete = 1; KeyValue kv = 2; }
  message WatchEvents { repeated Event events = 11; }

  message LeaseId { int64 id = 1; }
  message GrantRequest { int64 ttl = 1; int64 id = 2; }
  message LeaseTimeRequest { int64 id = 1; bool keys = 2; }
  message LeaseTime { int64 id = 2; int64 ttl = 3; int64 grantedTtl = 4; repeated bytes keys = 5; }
  message LeaseList { repeated LeaseId leases = 2; }
`);

export const DATA_METHODS = {
  range: method('KV/Range', 'RangeRequest', 'RangeResponse'),
  put: method('KV/Put', 'PutRequest', 'Reply'),
  txn: method('KV/Txn', 'TxnRequest', 'TxnResponse'),
  write: method('KV/Txn', 'TxnRequest', 'Outcome'),
  compact: method('KV/Compact', 'CompactRequest', 'Empty'),
  watch: method('Watch/Watch', 'WatchRequest', 'WatchResponse'),
  watchEvents: method('Watch/Watch', 'WatchRequest', 'WatchEvents'),
  grant: method('Lease/LeaseGrant', 'GrantRequest', 'Empty'),
  revoke: method('Lease/LeaseRevoke', 'LeaseId', 'Empty'),
  keepAlive: method('Lease/LeaseKeepAlive', 'LeaseId', 'LeaseTime'),
  leaseTime: method('Lease/LeaseTimeToLive', 'LeaseTimeRequest', 'LeaseTime'),
  leases: method('Lease/LeaseLeases', 'Empty', 'LeaseList'),
};
