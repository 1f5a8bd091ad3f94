import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import type { KeyValue } from '../../etcd/grpc/data-protocol';
import { currentRevision, read, scan } from '../../etcd/kv';
import { leaseTime } from '../../etcd/leases';
import { keyOf, nameOf, type KeyName, type Selection } from '../../model/history/selection';
import { namespaceKey, namespaceOf } from '../../model/kubernetes/keys';
import { prefixRange } from '../../model/replication/key-range';
import { presentKeyOf } from '../../model/revert/keys';
import type { PresentKey, Question, Standing } from '../../model/revert/messages';
import { inGroups } from '../../replication/in-groups';

/** How the keys stand in the running cluster. They need not be of one revision, since each write is guarded by its own. */
export async function survey(
  cluster: ClusterConnection,
  { selection, leases }: Question,
): Promise<{ header: Standing; lines: AsyncIterable<PresentKey> }> {
  const revision = await currentRevision(cluster);
  const alive: string[] = [];
  await inGroups(leases, async (id) => void ((await isAlive(cluster, id)) && alive.push(id)));
  async function* lines(): AsyncGenerator<PresentKey> {
    for await (const page of pagesOf(cluster, selection)) yield* page.map((kv) => presentKeyOf(selection.registry, kv));
  }
  return { header: { revision, leases: alive }, lines: lines() };
}

export async function isAlive(cluster: ClusterConnection, lease: string): Promise<boolean> {
  return (await leaseTime(cluster, lease))?.hasRunOut === false;
}

async function* pagesOf(cluster: ClusterConnection, selection: Selection): AsyncGenerator<KeyValue[]> {
  const { keys, prefixes, namespaces, registry } = selection;
  const single: KeyValue[] = [];
  const names = [...keys, ...namespaces.map((each) => namespaceKey(registry, each))];
  await inGroups(names, async (name) => void single.push(...(await read(cluster, { key: keyOf(name) })).kvs));
  yield single;
  for (const prefix of [...prefixes, ...(await foldersOf(cluster, selection))])
    yield* scan(cluster, prefixRange(keyOf(prefix)));
}

/** Only a look at every key shows which resources there are. */
async function foldersOf(cluster: ClusterConnection, { namespaces, registry }: Selection): Promise<Set<KeyName>> {
  const folders = new Set<KeyName>();
  if (namespaces.length === 0) return folders;
  for await (const page of scan(cluster, { ...prefixRange(keyOf(registry)), keysOnly: true })) {
    for (const name of page.map(({ key }) => nameOf(key))) {
      if (namespaces.includes(namespaceOf(registry, name) ?? '')) folders.add(name.slice(0, name.lastIndexOf('/') + 1));
    }
  }
  return folders;
}
