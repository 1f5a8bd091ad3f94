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
/** What lies beside backups, backups that are unfinished, Gardener's deltas, and S3's markers of folders. */
const NO_BACKUP =
  /(\.(log|txt|json|ya?ml|meta|md5|sha\d*(sum)?|sig|part|tmp)|(^|\/)(etcd\.backup\.gz|Incr-\d+-\d+-[^/]*)|\/)$/;
const ONE_RUN_MINUTES = 10;
/** kubespray saves `snapshot.db` beside a data directory that has no keys. */
const KUBESPRAY = /(^|\/)etcd-\d{4}-\d\d-\d\d_[\d:]{8}\/member\/snap\/db$/;
/** A day, and perhaps a time, with the largest part first and any of the usual marks between. */
const STAMP =
  /(?<!\d)(20\d\d)-?(0[1-9]|1[0-2])-?([0-3]\d)(?:[T_-]?([0-2]\d)[:-]?([0-5]\d)(?:[:-]?([0-5]\d))?(Z)?)?(?!\d)/;

/** The span of the latest time in a name. A script that reads the clock for each file gives them times a little apart. */
function timeIn(name: string): { fromMs: number; untilMs: number } | undefined {
  const spans = [...name.matchAll(new RegExp(STAMP, 'g'))].map(([, year, month, day, hour, minute]) => {
    const fromMs = Date.UTC(Number(year), Number(month) - 1, Number(day), Number(hour ?? 0), Number(minute ?? 0));
    return { fromMs, untilMs: fromMs + (hour === undefined ? 24 * 60 : ONE_RUN_MINUTES) * 60_000 };
  });
  return spans.sort((a, b) => b.fromMs - a.fromMs)[0];
}

function isArchive(key: string): boolean {
  return ARCHIVE.test(key) && !DATABASE.test(key);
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
  const databases = new Set(keys.filter((key) => DATABASE.test(key)).map((key) => key.replace(DATABASE, '')));
  return keys.filter((key) => {
    const path = pathOf(key);
    const [, member] = /^((?:.*\/)?member\/)/.exec(path) ?? [];
    if (member && paths.has(`${member}snap/db`)) {
      const isEmpty = KUBESPRAY.test(path) && paths.has(member.replace(/member\/$/, 'snapshot.db'));
      return path === `${member}snap/db` && !isEmpty;
    }
    // An archive with a database's very name is no newer.
    return !isArchive(key) || !databases.has(key.replace(ARCHIVE, ''));
  });
}

/** Files that may be later backups than the newest, in a form that their names do not tell. */
export function laterThan({ key, createdAt = '' }: ForeignBackup, keys: readonly string[]): string[] {
  const { untilMs = Infinity } = timeIn(`${key} ${createdAt}`) ?? {};
  return keys.filter(
    (each) => !NO_BACKUP.test(each) && !LOOKALIKE.test(each) && Number(timeIn(each)?.fromMs) >= untilMs,
  );
}

/** Newest first, by each tool's own naming. The times of the objects themselves change when they are copied. */
export function foreignBackups(keys: readonly string[]): ForeignBackup[] {
  const all = new Set(keys);
  const found = keys.flatMap((key) => {
    const backup = etcdManager(key, all) ?? gardener(key, all) ?? k3s(key, all) ?? plainFile(key, all);
    return backup ? [{ key, ...backup }] : [];
  });
  // Beside what is surely a backup, an archive with another kind of name most often holds certificates.
  const sure = new Set(
    found.filter(({ key, tool }) => tool !== 'etcdctl' || !isArchive(key)).map(({ store }) => store),
  );
  return found
    .filter(({ store }) => sure.size === 0 || sure.has(store))
    .sort(
      (a, b) =>
        (b.revision ?? 0) - (a.revision ?? 0) ||
        (b.createdAt ?? '').localeCompare(a.createdAt ?? '') ||
        b.key.localeCompare(a.key),
    );
}
