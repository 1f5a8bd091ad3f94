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

const DATABASE = /(\.(db|snap|snapshot)|(?<=^|\/)db)(\.(gz|zst|zip))?(\.age)?$/;
const ARCHIVE = /(\.db)?\.(tar(\.(gz|zst))?|tgz|zip)(\.age)?$/;
/** raft's own files, and k3s's notes. They end as backups do. */
const LOOKALIKE = /(^|\/)(([0-9a-f]{16}-[0-9a-f]{16}\.snap|[0-9a-f]{16}\.snap\.db)$|\.metadata\/)/;
/** What lies beside backups, and backups that are unfinished. */
const NO_BACKUP = /(\.(log|txt|json|ya?ml|meta|md5|sha\d*(sum)?|sig|part|tmp)|(^|\/)etcd\.backup\.gz)$/;
/** kubespray saves `snapshot.db` beside a data directory that has no keys. */
const KUBESPRAY = /(^|\/)etcd-\d{4}-\d\d-\d\d_[\d:]{8}\/member\/snap\/db$/;
/** A day, and perhaps a time, with the largest part first and any of the usual marks between. */
const STAMP =
  /(?<!\d)(20\d\d)-?(0[1-9]|1[0-2])-?([0-3]\d)(?:[T_-]?([0-2]\d)[:-]?([0-5]\d)(?:[:-]?([0-5]\d))?(Z)?)?(?!\d)/;

/** Every time in a name, as text that sorts. */
function timesIn(name: string): string {
  return [...name.matchAll(new RegExp(STAMP, 'g'))].map(([stamp]) => stamp.replace(/\D/g, '').padEnd(14, '0')).join('');
}

/** What a script leaves. Names that differ only in their time and ending are one store, and any other is its own. */
const plainFile: Recogniser = (key) => {
  const ending = [DATABASE, ARCHIVE].find((each) => each.test(key));
  if (!ending || LOOKALIKE.test(key)) return undefined;
  const [stamp, year, month, day, hour, minute, second = '00', isUtc] = STAMP.exec(key) ?? [];
  if (!stamp) return { tool: 'etcdctl', store: key };
  // Names of one shape sort as their times do.
  const store = key.replace(ending, '').replace(stamp, stamp.replace(/\d/g, '?'));
  return { tool: 'etcdctl', store, createdAt: isUtc && `${year}-${month}-${day}T${hour}:${minute}:${second}Z` };
};

/** Leaves out what only looks like a backup. `pathOf` adds the folders above the listing, which may be `member/snap`. */
export function possibleBackups(keys: readonly string[], pathOf: (key: string) => string): string[] {
  const paths = new Set(keys.map(pathOf));
  const databaseTimes = new Set(keys.filter((key) => DATABASE.test(key)).map(timesIn));
  return keys.filter((key) => {
    const path = pathOf(key);
    const [, member] = /^((?:.*\/)?member\/)/.exec(path) ?? [];
    if (member && paths.has(`${member}snap/db`)) {
      const isEmpty = KUBESPRAY.test(path) && paths.has(member.replace(/member\/$/, 'snapshot.db'));
      return path === `${member}snap/db` && !isEmpty;
    }
    // An archive of the same time as a database is no newer, and often holds the certificates.
    const isCompanion = ARCHIVE.test(key) && !DATABASE.test(key) && STAMP.test(key) && databaseTimes.has(timesIn(key));
    return !isCompanion;
  });
}

/** Files that may be later backups than the newest, in a form that their names do not tell. */
export function laterThan({ key, createdAt = '' }: ForeignBackup, keys: readonly string[]): string[] {
  const newest = timesIn(`${key} ${createdAt}`);
  return keys.filter((each) => !NO_BACKUP.test(each) && !LOOKALIKE.test(each) && timesIn(each) > newest);
}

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
