import type { KeyValue, Operation } from '../../../lib/etcd/grpc/data-protocol';
import { grantLease } from '../../../lib/etcd/leases';
import { prefixRange } from '../../../lib/model/replication/key-range';
import type { Random } from '../../simulation/random';
import type { EtcdData } from '../../support/etcd-data';

export const PREFIXES = ['/a/', '/a/b/', '/ü/', 'x', '\x01'];
const LEASES = ['7', '9007199254740993'];

/** Puts, deletions of keys and of ranges, and transactions, with keys and values of every sort. Returns the last revision. */
export async function writeAtRandom(data: EtcdData, random: Random, count: number): Promise<number> {
  const bytes = (length: number) => Buffer.from(Array.from({ length }, () => random.between(0, 256)));
  const endings = [
    ...Array.from({ length: 60 }, (_, index) => Buffer.from(String(index))),
    Buffer.of(0),
    Buffer.of(0xff, 0xfe),
  ];
  const anyKey = () => Buffer.concat([Buffer.from(random.pick(PREFIXES)), random.pick(endings)]);
  const put = (key: Buffer): Operation => {
    const value = bytes(random.pick([0, 3, 3, 200, 200, 1500, 9000]));
    return { put: { key, value, lease: random.chance(0.1) ? random.pick(LEASES) : undefined } };
  };
  for (const id of LEASES) await grantLease(data, id, 3600);
  let revision = 0;
  for (let left = count; left > 0; left--) {
    const keys = [
      ...new Map(
        Array.from({ length: random.pick([1, 1, 5]) }, anyKey).map((key) => [key.toString('hex'), key]),
      ).values(),
    ];
    const operations = random.chance(0.02)
      ? [{ remove: prefixRange(Buffer.from(random.pick(PREFIXES))) }]
      : keys.map((key) => (random.chance(0.2) ? { remove: { key } } : put(key)));
    revision = await data.write(operations);
  }
  return revision;
}

/** In a form that jest compares quickly. */
export function shown(kvs: Iterable<KeyValue>): string[] {
  return [...kvs].map(({ key, value, createRevision, modRevision, version, lease }) =>
    [key.toString('hex'), value.toString('base64'), createRevision, modRevision, version, lease].join(' '),
  );
}
