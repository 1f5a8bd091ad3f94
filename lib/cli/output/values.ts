import { isUtf8 } from 'node:buffer';
import type { KeyValue } from '../../etcd/grpc/data-protocol';
import { showLease } from '../../etcd/leases';
import { describeObject, isEncrypted, isProtobuf, objectIn } from '../../model/kubernetes/object';
import { printable, printableText } from '../../model/printable';
import { NO_LEASE } from '../../model/replication/migration';
import { size } from './format';

const SUMMARY_CHARACTERS = 80;

/** What stands for a value that only Kubernetes can read, or for any of its objects. */
function label(value: Buffer, { forJsonToo }: { forJsonToo: boolean }): string | undefined {
  if (isEncrypted(value)) return `<encrypted by Kubernetes, ${size(value.length)}>`;
  const object = forJsonToo || isProtobuf(value) ? objectIn(value) : undefined;
  return object && `<${printableText(describeObject(object))}, ${size(value.length)}>`;
}

/** Whole, on as many lines as it has. */
export function showValue(value: Buffer): string {
  return label(value, { forJsonToo: false }) ?? printable(value, { allowsLines: true });
}

/** On a part of one line. */
export function summarize(value: Buffer): string {
  const labelled = label(value, { forJsonToo: true });
  if (labelled ?? value.length <= SUMMARY_CHARACTERS) return labelled ?? printable(value);
  const start = isUtf8(value)
    ? Buffer.from([...value.toString('utf8', 0, 4 * SUMMARY_CHARACTERS)].slice(0, SUMMARY_CHARACTERS).join(''))
    : value.subarray(0, SUMMARY_CHARACTERS / 4);
  return printable(start) + (start.length < value.length ? `... (${size(value.length)})` : '');
}

/** In base64, as etcdctl's JSON has it, and as text if it is that. */
export interface KeyFields {
  readonly key: string;
  readonly keyText: string | null;
}

export function showKeyField({ key }: KeyFields): string {
  return printable(Buffer.from(key, 'base64'));
}

export function keyFields(key: Buffer): KeyFields {
  return { key: key.toString('base64'), keyText: isUtf8(key) ? key.toString() : null };
}

/** All null for a key that is not there. */
export function valueFields(kv: KeyValue | undefined): object {
  const object = kv && objectIn(kv.value);
  const { apiVersion, kind, namespace, name, uid, deletedAt } = object ?? {};
  return {
    value: kv?.value.toString('base64'),
    createRevision: kv && Number(kv.createRevision),
    modRevision: kv && Number(kv.modRevision),
    version: kv && Number(kv.version),
    lease: kv && kv.lease !== NO_LEASE ? showLease(kv.lease) : null,
    object: object && { apiVersion, kind, namespace, name, uid, deletedAt },
  };
}
