import { PermanentError } from '../model/errors';
import { ALL_KEYS, keyAfter, narrowerEnds, type KeyRange } from '../model/replication/key-range';
import { isRefusal, type ClusterConnection } from './grpc/cluster-connection';
import { DATA_METHODS, type DataMessages, type KeyValue, type RangeRequest } from './grpc/data-protocol';

const PAGE_BYTES = 2 * 2 ** 20;
const PAGE_KEYS = { first: 8, most: 2000 } as const;
/** With more pages than this left in a range, it is read in narrower ones. */
const NARROW_ABOVE_PAGES = 32;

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
    return await cluster.call(DATA_METHODS.range, request);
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
  // etcd counts all that is left of the range for every page, which takes quadratic time unless the range is narrowed.
  const ends = [range.rangeEnd];
  let key = range.key;
  let limit: number = PAGE_KEYS.first;

  const nextPage = async (): Promise<KeyValue[] | undefined> => {
    for (let rangeEnd = ends.at(-1); rangeEnd; rangeEnd = ends.at(-1)) {
      const page = await read(cluster, { key, rangeEnd, limit, revision, keysOnly: range.keysOnly }).catch(
        (error: unknown) => {
          if (limit === 1 || !isRefusal(error, /larger than max/)) throw error;
          limit = Math.ceil(limit / 16);
        },
      );
      if (!page) continue;
      const [first, last] = [page.kvs[0], page.kvs.at(-1)];
      if (first && last && page.more) {
        key = keyAfter(last.key);
        const bytes = page.kvs.reduce((sum, each) => sum + each.key.length + each.value.length, 0);
        const fitting = Math.ceil((PAGE_BYTES * page.kvs.length) / bytes);
        limit = Math.min(fitting, limit * 4, PAGE_KEYS.most);
        if (Number(page.count) > NARROW_ABOVE_PAGES * Math.min(fitting, PAGE_KEYS.most)) {
          ends.push(...narrowerEnds(first.key, last.key, rangeEnd));
        }
      } else {
        key = rangeEnd;
        ends.pop();
      }
      if (first) return page.kvs;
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
