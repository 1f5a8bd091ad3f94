import { isRefusal } from '../../lib/etcd/grpc/cluster-connection';
import { DATA_METHODS, type Operation } from '../../lib/etcd/grpc/data-protocol';
import { currentRevision } from '../../lib/etcd/kv';
import { grantLease, LEASE_NOT_FOUND } from '../../lib/etcd/leases';
import { prefixRange } from '../../lib/model/replication/key-range';
import type { EtcdData } from './etcd-data';

/** Lets `fill` write many keys in one transaction. */
export const WIDE_TRANSACTIONS = '--max-txn-ops=5000';
const PER_TRANSACTION = 5000;
const LEASE = '77';

/** One way to delete `count` keys in one revision. */
export interface MassDeletion {
  fill(etcd: EtcdData, count: number): Promise<void>;
  /** Gives the revision. */
  remove(etcd: EtcdData): Promise<number>;
}

const put = (key: string, lease?: string): Operation => ({ put: { key: Buffer.from(key), lease } });
const removeUnder = (prefix: string): Operation => ({ remove: prefixRange(Buffer.from(prefix)) });

export const MASS_DELETIONS = {
  'one range': {
    fill: (etcd, count) => etcd.fill('/range/', count, 'v', PER_TRANSACTION),
    remove: (etcd) => etcd.removeUnder('/range/'),
  },
  // Out of order, with an old key between two of the ranges and a new one between two others.
  'ranges beside puts': {
    async fill(etcd, count) {
      for (const name of 'aceg') await etcd.fill(`/mixed/${name}/`, count / 4, 'v', PER_TRANSACTION);
      await etcd.put('/mixed/d', 'stays');
    },
    remove: (etcd) =>
      etcd.write([
        removeUnder('/mixed/g/'),
        put('/mixed/b'),
        ...['a', 'c', 'e'].map((name) => removeUnder(`/mixed/${name}/`)),
        put('/mixed/z'),
      ]),
  },
  // Every eleventh key stays.
  'a scattered lease': {
    async fill(etcd, count) {
      await grantLease(etcd, LEASE, 3600);
      const puts = Array.from({ length: count + count / 10 }, (_, index) =>
        put(`/leased/${String(index).padStart(7, '0')}`, index % 11 === 5 ? undefined : LEASE),
      );
      while (puts.length > 0) await etcd.write(puts.splice(0, PER_TRANSACTION));
    },
    async remove(etcd) {
      await etcd.call(DATA_METHODS.revoke, { id: LEASE }).catch((error: unknown) => {
        // On a slow machine the call times out, and is repeated after it has done its work.
        if (!isRefusal(error, LEASE_NOT_FOUND)) throw error;
      });
      return currentRevision(etcd);
    },
  },
} satisfies Record<string, MassDeletion>;
