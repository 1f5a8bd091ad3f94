import { Command } from 'commander';
import { joinWindows, windowOf, type Window } from '../../../model/history/windows';
import { Catalogue, isWhole, type Snapshot } from '../../../snapshots/catalogue';
import { ChangeLog } from '../../../snapshots/change-log';
import { foreignBackupsAt } from '../../../snapshots/source';
import type { SnapshotRow } from '../../cluster/status-shape';
import { Context } from '../../context';
import { checkAddressOrStack, locate, type Located } from '../../input/locate';
import { size, table } from '../../output/format';

/** Another tool's backup has only what its name tells. */
interface ListedRow extends Partial<Omit<SnapshotRow, 'location' | 'revision'>> {
  readonly location: string;
  readonly revision: number | null;
  readonly tool: string;
  readonly clusterId?: string;
  readonly pinned: boolean;
  readonly pinReason?: string;
  /** What the change log can restore by way of this snapshot. */
  readonly window?: Window;
}

/** The shape of `--json`. */
interface Listing {
  readonly snapshots: ListedRow[];
  /** The snapshots' windows, joined where they meet. */
  readonly windows: Window[];
}

export function listCommand(): Command {
  return new Command('list')
    .description('list snapshots, newest first, and the windows of time that can be restored')
    .argument('<source>', 'a stack, s3://bucket/prefix or a directory', checkAddressOrStack)
    .action(async (source: string, _options: unknown, command: Command) => {
      const context = new Context(command);
      const snapshots = await listRows(await locate(context, source));
      context.print({ snapshots, windows: joinWindows(snapshots.flatMap(({ window }) => window ?? [])) }, listText);
    });
}

export function snapshotRow({ store }: Catalogue, { key, manifest }: Snapshot): SnapshotRow {
  const { revision, createdAt, etcdVersion, bytes, encryptedTo } = manifest;
  return { location: store.url(key), revision, createdAt, etcdVersion, bytes, encryptedTo };
}

async function listRows({ place, owner }: Located): Promise<ListedRow[]> {
  const { store, prefix, key } = place;
  if (key !== undefined) throw new Error(`${store.url(key)} is one file. Give the location that holds it.`);
  const catalogue = new Catalogue(store, prefix, owner);
  const all = await catalogue.survey();
  if (all.length === 0 && owner === undefined) {
    return (await foreignBackupsAt(place)).map(({ key, tool, revision = null, createdAt }) => ({
      location: store.url(key),
      revision,
      createdAt,
      etcdVersion: undefined,
      bytes: undefined,
      encryptedTo: undefined,
      tool,
      clusterId: undefined,
      pinned: false,
      pinReason: undefined,
      window: undefined,
    }));
  }
  for (const found of all) if (!isWhole(found)) console.error(`Left out ${store.url(found.key)}: ${found.problem}.`);
  const log = await new ChangeLog(store, prefix).all();
  return Promise.all(
    all.filter(isWhole).map(async (snapshot) => ({
      ...snapshotRow(catalogue, snapshot),
      tool: 'cdk-etcd',
      clusterId: snapshot.manifest.clusterId,
      pinned: snapshot.pinned,
      pinReason: snapshot.pinned ? await catalogue.pinReason(snapshot.key) : undefined,
      window: windowOf(snapshot, log),
    })),
  );
}

function listText({ snapshots, windows }: Listing): string {
  if (snapshots.length === 0) return 'No snapshots.';
  const cells = snapshots.map((row) => [
    row.createdAt ?? '-',
    String(row.revision ?? '-'),
    row.bytes === undefined ? '-' : size(row.bytes),
    row.location,
    row.pinned ? ['pinned', row.pinReason].filter(Boolean).join(': ') : '',
  ]);
  const spans = windows.map(({ from, to }) => [from.time, to.time, `${from.revision} to ${to.revision}`]);
  return [
    table([['TAKEN', 'REVISION', 'SIZE', 'LOCATION', ''], ...cells]),
    ...(spans.length > 0 ? [table([['ANY MOMENT FROM', 'TO', 'REVISIONS'], ...spans])] : []),
  ].join('\n\n');
}
