import { PermanentError } from '../model/errors';
import { ALL_KEYS, type KeyRange } from '../model/replication/key-range';
import { planAfter, planScan, type ScanPlan } from '../model/replication/scan-plan';
import { isRefusal, type ClusterConnection } from './grpc/cluster-connection';
import type { DataMessages, KeyValue, RangeRequest } from './grpc/data-protocol';
import { RANGE } from './grpc/range-reply';

const PAGE_BYTES = 2 * 2 ** 20;
const PAGE_KEYS = { first: 8, most: 2000 } as const;

/** The history that was asked for is gone. */
export class CompactedError extends PermanentError {
  constructor(
    cluster: string,
    readonly revision: number,
  ) {
    super(`Revision ${revision} of ${cluster} has been compacted.`);
  }
}

export async function read(cluster: ClusterConnection, request: RangeRequest): Promise<DataMessages['RangeResponse']> {
  try {
    return await cluster.call(RANGE, request);
  } catch (error) {
    const { revision = 0 } = request;
    if (isRefusal(error, /has been compacted/)) throw new CompactedError(cluster.name, revision);
    if (isRefusal(error, /future revision/))
      throw new PermanentError(`There is no revision ${revision} on ${cluster.name}.`);
    if (isRefusal(error, /permission denied/))
      throw new PermanentError(`Cannot read ${cluster.name}`, { cause: error });
    throw error;
  }
}

/** No write that was acknowledged before this call has a higher one. */
export async function currentRevision(cluster: ClusterConnection): Promise<number> {
  const { header } = await read(cluster, { key: cluster.options.readableKey ?? ALL_KEYS.key, countOnly: true });
  return Number(header.revision);
}

/** Reads a range in order, a page of about 2 MB at a time and one page ahead. Revision 0 is each page's newest. */
export async function* scan(
  cluster: ClusterConnection,
  range: KeyRange & Pick<RangeRequest, 'keysOnly'>,
  revision = 0,
): AsyncGenerator<KeyValue[]> {
  let plan: ScanPlan | undefined = planScan(range);
  let limit: number = PAGE_KEYS.first;
  let fitting: number = PAGE_KEYS.most;

  const nextPage = async (): Promise<KeyValue[] | undefined> => {
    while (plan) {
      const page = await read(cluster, { ...plan.next, limit, revision, keysOnly: range.keysOnly }).catch(
        (error: unknown) => {
          if (limit === 1 || !isRefusal(error, /larger than max/)) throw error;
          limit = Math.ceil(limit / 16);
        },
      );
      if (!page) continue;
      const { kvs, more, count } = page;
      if (more && kvs.length > 0) {
        const bytes = kvs.reduce((sum, each) => sum + each.key.length + each.value.length, 0);
        fitting = Math.min(Math.ceil((PAGE_BYTES * kvs.length) / bytes), PAGE_KEYS.most);
        limit = Math.min(fitting, limit * 4);
      }
      plan = planAfter(plan, { kvs, more, count: Number(count) }, fitting);
      if (kvs.length > 0) return kvs;
    }
    return undefined;
  };

  for (let page = await nextPage(); page;) {
    const ahead = nextPage();
    // Its failure is met below, unless the reader stops first.
    ahead.catch(() => undefined);
    yield page;
    page = await ahead;
  }
}
