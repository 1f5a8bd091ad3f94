import { open, stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { messageOf } from '../model/errors';
import { printable } from '../model/printable';
import { foreignBackups, laterThan, possibleBackups, type ForeignBackup } from '../model/snapshots/foreign-backups';
import { parseSegment } from '../model/history/segments';
import type { Manifest, Snapshot } from '../model/snapshots/manifest';
import { parseName } from '../model/snapshots/names';
import { rivalOfNewest } from '../model/snapshots/series';
import { ifExists, writeWholeFile, type WriteOptions } from '../os/files';
import { Spool } from '../os/spool';
import { Unarchiver } from './archive';
import { Catalogue, fileKeyOf, isWhole, keyBeside, parseManifest } from './catalogue';
import { DigestCheck, type Checked } from './digest';
import { BadFileError, unseal, WrongKeyError, type SnapshotIdentity } from './file-format';
import { keyNamedBy } from './keyring';
import type { Place } from './location';
import { cautions, checkStructure } from './structure';

/** One exact snapshot file, ours or another tool's. */
export interface SnapshotSource {
  /** Its `s3://` address or its path. */
  readonly location: string;
  readonly object?: { readonly bucket: string; readonly key: string };
  readonly manifest?: Manifest;
  readonly tell?: Place['tell'];
  open(): Promise<Readable>;
}

/** Its message names the file and the cause. Its `cause` is a `BadFileError`, a `WrongKeyError` or the store's own. */
export class UnreadableSnapshotError extends Error {
  constructor({ location, manifest }: Pick<SnapshotSource, 'location' | 'manifest'>, cause: unknown) {
    const keys = cause instanceof WrongKeyError ? `. It is encrypted to ${keysOf(cause, manifest).join(', ')}` : '';
    super(`Cannot read ${location}: ${messageOf(cause)}${keys}`, { cause });
  }
}

/** An age header does not say which public key a stanza is for. Only the manifest does. */
function keysOf({ stanzas }: WrongKeyError, manifest?: Manifest): string[] {
  if (manifest?.encryptedTo.length) return manifest.encryptedTo;
  return [...new Set(stanzas.map((args) => keyNamedBy(args) ?? `an age key of type ${args[0]}`))];
}

/** With an `owner`, only that stack's cluster counts. It never falls back to an older snapshot by itself. */
export async function snapshotAt(place: Place, owner?: string): Promise<SnapshotSource> {
  if (place.key !== undefined) return namedSnapshot(place, place.key);
  const catalogue = new Catalogue(place.store, place.prefix, owner);
  const all = await catalogue.survey();
  const [newest] = all;
  if (!newest && owner !== undefined) throw new Error(`The cluster has no snapshot at ${catalogue.location} yet.`);
  if (!newest) return sourceOf(place, (await newestForeign(place)).key);

  const whole = all.filter(isWhole);
  if (!isWhole(newest)) {
    const instead = whole[0] ? ` To use the newest whole one, name it: ${describe(catalogue, whole[0])}.` : '';
    throw new Error(`Cannot read ${place.store.url(newest.key)}: ${newest.problem}.${instead}`);
  }
  refuseRivals(catalogue, whole);
  return sourceOf(place, newest.key, newest.manifest);
}

/** Throws if it is in doubt which cluster a location stands for. Takes its snapshots newest first. */
export function refuseRivals(catalogue: Catalogue, snapshots: readonly Snapshot[]): void {
  const rival = rivalOfNewest(snapshots);
  if (!rival) return;
  const choices = [...snapshots.slice(0, 1), rival].map((each) => describe(catalogue, each)).join(' or ');
  throw new Error(`${catalogue.location} holds snapshots of more than one cluster. Name one, such as ${choices}.`);
}

function describe({ store }: Catalogue, { key, manifest }: Snapshot): string {
  return `${store.url(key)} (revision ${manifest.revision}, taken ${manifest.createdAt})`;
}

async function namedSnapshot(place: Place, key: string): Promise<SnapshotSource> {
  const name = parseName(key);
  if (!name) return sourceOf(place, key);
  const manifestKey = keyBeside(name.stem, 'manifest');
  const stored = await place.store.readText(manifestKey);
  if (!stored) return sourceOf(place, key);
  const manifest = parseManifest(stored.value);
  if (!manifest) {
    throw new Error(`${place.store.url(manifestKey)} is damaged. Move it away to read the snapshot without it.`);
  }
  return sourceOf(place, name.part === 'file' ? key : fileKeyOf(name, manifest), manifest);
}

/** Other tools' backups below a location, newest first. */
export async function foreignBackupsAt(place: Place): Promise<ForeignBackup[]> {
  return foreignBackups(await foreignKeys(place));
}

async function foreignKeys({ store, prefix }: Place): Promise<string[]> {
  const keys = (await store.keys(prefix)).filter((key) => !parseName(key) && !parseSegment(prefix, key));
  return possibleBackups(keys, (key) => store.url(key));
}

async function newestForeign(place: Place): Promise<ForeignBackup> {
  const location = place.store.url(place.prefix);
  const foreign = await foreignKeys(place);
  const backups = foreignBackups(foreign);
  const stores = [...new Set(backups.map(({ store }) => store))];
  const later = backups[0] && stores.length === 1 ? laterThan(backups[0], foreign).reverse() : [];
  if (stores.length > 1 || later.length > 0) {
    // A store whose name is a pattern cannot be given, and its newest can.
    const choiceOf = (store: string): string =>
      store.includes('?') ? (backups.find((each) => each.store === store)?.key ?? store) : store;
    const choices = [...stores.slice(0, 6).map(choiceOf), ...later];
    const some = [
      ...choices.slice(0, 5).map((choice) => printable(Buffer.from(place.store.url(choice)))),
      ...(choices.length > 5 ? ['...'] : []),
    ].join(', ');
    throw new Error(`The names of the backups at ${location} do not say which is the newest. Choose from: ${some}`);
  }
  if (backups[0]) return backups[0];
  const keys = await place.store.keys(place.prefix);
  const ours = keys.findLast((key) => parseName(key)?.part === 'file');
  const others = keys.slice(-3).map((key) => printable(Buffer.from(place.store.url(key))));
  const hint =
    ours !== undefined
      ? ` To use ${place.store.url(ours)}, name it.`
      : others.length > 0
        ? ` It holds files such as ${others.join(', ')}. If one is a snapshot, name it.`
        : '';
  throw new Error(`There is no snapshot at ${location}.${hint}`);
}

export function sourceOf({ store, bucket, tell }: Place, key: string, manifest?: Manifest): SnapshotSource {
  const object = bucket === undefined ? undefined : { bucket, key };
  return { location: store.url(key), object, manifest, tell, open: () => store.download(key) };
}

export interface Read extends Checked {
  /** Only for a database that came without a digest: what its user must know. */
  readonly notes?: string[];
}

/** With a digest, its own or else a new one. The caller checks the structure of a database that has notes. */
async function* unpacked(
  source: SnapshotSource,
  identities: readonly SnapshotIdentity[],
): AsyncGenerator<Uint8Array, Read> {
  const isOurs = source.manifest !== undefined || parseName(source.location) !== undefined;
  const [check, archive] = [new DigestCheck(!isOurs), new Unarchiver()];
  let file: Readable | undefined;
  let fileBytes = 0;
  async function* counted(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      fileBytes += chunk.length;
      yield chunk;
    }
  }
  try {
    file = await source.open();
    yield* check.verify(archive.open(unseal(counted(file), identities)));
    if (source.manifest && check.result.sha256 !== source.manifest.sha256) {
      throw new BadFileError('damaged', 'it is not the snapshot that its manifest describes');
    }
    if (!check.lacked) return check.result;
    return { ...check.result, notes: cautions(source.location, check.lacked === 'exact', archive.sawWal) };
  } catch (error) {
    // To age, a changed last chunk looks like a missing one. The manifest tells them apart.
    const isAltered =
      error instanceof BadFileError && error.problem === 'cut-short' && fileBytes === source.manifest?.fileBytes;
    const altered = new BadFileError(
      'damaged',
      'it is damaged: it has its full length, but not the bytes that were saved',
    );
    throw new UnreadableSnapshotError(source, isAltered ? altered : error);
  } finally {
    file?.destroy();
  }
}

/** Sees the plain snapshot pass, and may throw to stop it. */
export type Through = (chunks: AsyncIterable<Uint8Array>) => AsyncIterable<Uint8Array>;

/** The plain snapshot on its way to a file, where it can be checked if it has no digest. */
class Reading {
  private read?: Read;

  constructor(
    private readonly source: SnapshotSource,
    private readonly identities: readonly SnapshotIdentity[],
  ) {}

  async *chunks(): AsyncGenerator<Uint8Array> {
    this.read = yield* unpacked(this.source, this.identities);
  }

  get result(): Read {
    if (!this.read) throw new Error(`${this.source.location} was not read to its end`);
    return this.read;
  }

  async finish(descriptor: number): Promise<void> {
    const { notes } = this.result;
    if (!notes) return;
    await checkStructure(descriptor).catch((cause: unknown) => {
      throw new UnreadableSnapshotError(this.source, cause);
    });
    for (const note of notes) this.source.tell?.(note);
  }
}

/** Writes the plain snapshot, or on any failure nothing. `prepare` sees the checked file before it is in place. */
export async function saveSnapshotFile(
  source: SnapshotSource,
  identities: readonly SnapshotIdentity[],
  path: string,
  through: Through = (chunks) => chunks,
  { prepare, isScratch }: Pick<WriteOptions, 'prepare' | 'isScratch'> = {},
): Promise<Read> {
  const reading = new Reading(source, identities);
  await writeWholeFile(path, through(reading.chunks()), {
    isScratch,
    prepare: async (draft) => {
      const file = await open(draft);
      await reading.finish(file.fd).finally(() => file.close());
      await prepare?.(draft);
    },
  });
  return reading.result;
}

/** Puts the plain snapshot into an empty spool. */
export async function spoolSnapshot(
  source: SnapshotSource,
  identities: readonly SnapshotIdentity[],
  spool: Spool,
  through: Through = (chunks) => chunks,
): Promise<Read> {
  const reading = new Reading(source, identities);
  await spool.appendAll(through(reading.chunks()));
  await reading.finish(spool.descriptor);
  return reading.result;
}

/**
 * The plain etcd snapshot. It is whole only if the stream ends without an error. Only the end shows that a digest is
 * missing, so such a database is read again into a temporary file, and no other needs room for one.
 */
export async function* readSnapshot(
  source: SnapshotSource,
  identities: readonly SnapshotIdentity[],
  throughAgain?: Through,
): AsyncGenerator<Uint8Array, Read> {
  const read = yield* unpacked(source, identities);
  if (!read.notes) return read;
  if ((await ifExists(stat(source.location)))?.isFIFO()) {
    throw new UnreadableSnapshotError(source, 'it has no digest, and a pipe cannot be read twice. Save it as a file');
  }
  const spool = new Spool();
  const again = await spoolSnapshot(source, identities, spool, throughAgain).finally(() => spool.close());
  if (again.sha256 !== read.sha256) throw new UnreadableSnapshotError(source, 'it changed while it was being read');
  return read;
}

/** Reads the snapshot to its end, and keeps none of it. */
export async function checkSnapshot(
  source: SnapshotSource,
  identities: readonly SnapshotIdentity[],
  through: Through = (chunks) => chunks,
): Promise<Read> {
  let read: Read | undefined;
  async function* plain(): AsyncGenerator<Uint8Array> {
    read = yield* readSnapshot(source, identities, through);
  }
  for await (const chunk of through(plain())) void chunk;
  if (!read) throw new Error(`${source.location} was not read to its end`);
  return read;
}
