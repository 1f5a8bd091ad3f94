/** Another tool's backup, as far as its name tells. */
export interface ForeignBackup {
  readonly key: string;
  readonly tool: string;
  /** Backups can be put in order only within one of these. */
  readonly store: string;
  readonly createdAt?: string;
  readonly revision?: number;
}

type Recogniser = (key: string, keys: ReadonlySet<string>) => Omit<ForeignBackup, 'key'> | undefined;

function fromUnix(seconds: string): string {
  return new Date(Number(seconds) * 1000).toISOString();
}

const etcdManager: Recogniser = (key, keys) => {
  const [, folder, store = '', createdAt] =
    /^((.*\/|)(\d{4}-\d\d-\d\dT[\d:]{8}Z)[^/]*\/)etcd\.backup\.gz$/.exec(key) ?? [];
  // It writes this second, so a backup without it may be unfinished.
  return folder && keys.has(`${folder}_etcd_backup.meta`) ? { tool: 'etcd-manager', store, createdAt } : undefined;
};

const gardener: Recogniser = (key) => {
  const [, folder = '', last, seconds] =
    /^(.*\/|)Full-\d+-(\d+)-(\d{10})(?:\.(?:gz|zlib|Z))?(?:\.final)?$/.exec(key) ?? [];
  if (!seconds) return undefined;
  const store = folder.replace(/(?<=^|\/)(v2\/|(v1\/)?Backup-\d+\/)$/, '');
  return { tool: 'Gardener', store, createdAt: fromUnix(seconds), revision: Number(last) };
};

const k3s: Recogniser = (key) => {
  const [, store = '', seconds] = /^(.*\/|)(?!Full-|Incr-|\.)[^/]+-(\d{10})(?:\.zip)?$/.exec(key) ?? [];
  return seconds && !store.endsWith('.metadata/') ? { tool: 'k3s', store, createdAt: fromUnix(seconds) } : undefined;
};

const ENDING = /\.(db|snap|snapshot)(\.(gz|zst|zip))?(\.age)?$/;
/** A day, and perhaps a time, with the largest part first and any of the usual marks between. */
const STAMP =
  /(?<!\d)(20\d\d)-?(0[1-9]|1[0-2])-?([0-3]\d)(?:[T_-]?([0-2]\d)[:-]?([0-5]\d)(?:[:-]?([0-5]\d))?(Z)?)?(?!\d)/;

/** What a script around etcdctl leaves. Names that differ only in their time are one store, and any other is its own. */
const plainFile: Recogniser = (key) => {
  if (!ENDING.test(key)) return undefined;
  const [stamp, year, month, day, hour, minute, second = '00', isUtc] = STAMP.exec(key) ?? [];
  if (!stamp) return { tool: 'etcdctl', store: key };
  // Names of one shape sort as their times do.
  const store = key.replace(stamp, stamp.replace(/\d/g, '?'));
  return { tool: 'etcdctl', store, createdAt: isUtc && `${year}-${month}-${day}T${hour}:${minute}:${second}Z` };
};

/** Newest first, by each tool's own naming. The times of the objects themselves change when they are copied. */
export function foreignBackups(keys: readonly string[]): ForeignBackup[] {
  const all = new Set(keys);
  return keys
    .flatMap((key) => {
      const found = etcdManager(key, all) ?? gardener(key, all) ?? k3s(key, all) ?? plainFile(key, all);
      return found ? [{ key, ...found }] : [];
    })
    .sort(
      (a, b) =>
        (b.revision ?? 0) - (a.revision ?? 0) ||
        (b.createdAt ?? '').localeCompare(a.createdAt ?? '') ||
        b.key.localeCompare(a.key),
    );
}
