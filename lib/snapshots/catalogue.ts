import type { Entry } from '../aws/bucket';
import {
  Manifest,
  MANIFEST_FORMAT,
  NO_GENERATION,
  Pin,
  PIN_FORMAT,
  type Snapshot,
  type SnapshotOrigin,
} from '../model/snapshots/manifest';
import { newestFirst, parseName, stemOf, SUFFIXES, type SnapshotName } from '../model/snapshots/names';
import { seriesFor } from '../model/snapshots/series';
import { DigestCheck } from './digest';
import { seal, type SnapshotRecipient } from './file-format';
import type { Store } from './store';

export type { Manifest, Snapshot, SnapshotOrigin };

/** The objects that share a stem. */
interface Group extends Partial<Record<SnapshotName['part'], Entry>> {
  readonly name: SnapshotName;
  /** A second file. Members cannot replace a file, but could add one under the other suffix. */
  readonly twin?: Entry;
}

/** A snapshot that was published, and is no longer whole. */
export interface Broken {
  readonly key: string;
  readonly problem: string;
}

export interface PublishOptions {
  /** Why it must never be pruned. */
  readonly pin?: string;
  /** Lets an etcd with no stack follow snapshots that are ahead of it. */
  readonly rebuilt?: boolean;
  /** Gives etcd's revision. It is asked once the stream has begun, and so bounds what the snapshot holds. */
  readonly revisionNow?: () => Promise<number>;
}

const READS_AT_ONCE = 32;

export function isWhole(found: Snapshot | Broken): found is Snapshot {
  return 'manifest' in found;
}

/** The key of the manifest or the pin that goes with a snapshot's file. */
export function keyBeside(fileKey: string, part: 'manifest' | 'pin'): string {
  return fileKey.replace(/\.db\.zst(\.age)?$/, '') + SUFFIXES[part];
}

/** The key of the file that a manifest describes. */
export function fileKeyOf({ stem }: SnapshotName, { encryptedTo }: Manifest): string {
  return stem + SUFFIXES[encryptedTo.length > 0 ? 'encrypted' : 'plain'];
}

export function parseManifest(text: string): Manifest | undefined {
  try {
    return Manifest.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** The snapshots directly below one prefix. A snapshot exists once its manifest does, and that is written last. */
export class Catalogue {
  /** With an `owner`, it shows only the snapshots of that stack's cluster. */
  constructor(
    readonly store: Store,
    readonly prefix: string,
    readonly owner?: string,
  ) {}

  get location(): string {
    return this.store.url(this.prefix);
  }

  /** Never replaces an object, and a member's role could not. */
  async publish(
    stream: AsyncIterable<Uint8Array>,
    recipients: readonly SnapshotRecipient[],
    origin: SnapshotOrigin,
    { pin, rebuilt, revisionNow }: PublishOptions = {},
  ): Promise<Snapshot> {
    const groups = await this.groups();
    const previous = await this.first(
      groups,
      ({ owner, generation }) =>
        origin.generation === NO_GENERATION || (owner === origin.owner && generation !== NO_GENERATION),
    );
    // An upload with no manifest yet may be another member's, in the series that this one is about to start.
    const highest = groups.find((group) => group.manifest)?.name.series ?? 0;
    const series = seriesFor({ origin, previous, highest, rebuilt });
    const key = this.prefix + stemOf(series, origin) + SUFFIXES[recipients.length > 0 ? 'encrypted' : 'plain'];

    const check = new DigestCheck();
    let upTo: Manifest['upTo'];
    async function* bounded(): AsyncGenerator<Uint8Array> {
      for await (const chunk of stream) {
        if (revisionNow) upTo ??= { revision: await revisionNow(), time: new Date().toISOString() };
        yield chunk;
      }
    }
    const sealed = await seal(check.verify(bounded()), recipients);
    let fileBytes = 0;
    async function* counted(): AsyncGenerator<Uint8Array> {
      for await (const chunk of sealed) {
        fileBytes += chunk.length;
        yield chunk;
      }
    }
    await this.store.upload(key, counted(), { ifAbsent: true });
    if (pin !== undefined) await this.store.create(keyBeside(key, 'pin'), { format: PIN_FORMAT, reason: pin });
    const seriesSince = previous?.series === series ? previous.manifest.seriesSince : origin.createdAt;
    const manifest: Manifest = { format: MANIFEST_FORMAT, ...origin, upTo, seriesSince, ...check.result, fileBytes };
    // The file's name was ours alone, so a manifest that exists is this very write, retried.
    await this.store.create(keyBeside(key, 'manifest'), manifest);
    return { key, manifest, series, pinned: pin !== undefined, storedAtMs: Date.now() };
  }

  /** All that were published, whole or not, newest first. */
  async survey(): Promise<(Snapshot | Broken)[]> {
    const all: (Snapshot | Broken)[] = [];
    for await (const found of this.inspect(await this.groups())) {
      if (!isWhole(found) || this.owns(found.manifest)) all.push(found);
    }
    return all;
  }

  /** The whole ones, newest first. */
  async list(): Promise<Snapshot[]> {
    return (await this.survey()).filter(isWhole);
  }

  async newest(): Promise<Snapshot | undefined> {
    return this.first(await this.groups(), (manifest) => this.owns(manifest));
  }

  /** A snapshot that is pinned already keeps its first reason. */
  async pin(key: string, reason: string): Promise<void> {
    await this.store.create(keyBeside(key, 'pin'), { format: PIN_FORMAT, reason });
    if (await this.store.has(keyBeside(key, 'manifest'))) return;
    await this.unpin(key);
    throw new Error(`${this.store.url(key)} was pruned before it could be pinned.`);
  }

  unpin(key: string): Promise<void> {
    return this.store.remove(keyBeside(key, 'pin'));
  }

  /** A pin counts whatever it holds, so one that cannot be parsed only lacks a reason. */
  async pinReason(key: string): Promise<string | undefined> {
    const stored = await this.store.readText(keyBeside(key, 'pin'));
    try {
      return stored && Pin.parse(JSON.parse(stored.value)).reason;
    } catch {
      return undefined;
    }
  }

  private owns({ owner }: Manifest): boolean {
    return this.owner === undefined || owner === this.owner;
  }

  private async first(groups: Group[], wanted: (manifest: Manifest) => boolean): Promise<Snapshot | undefined> {
    for await (const found of this.inspect(groups)) if (isWhole(found) && wanted(found.manifest)) return found;
    return undefined;
  }

  private async groups(): Promise<Group[]> {
    const groups = new Map<string, Group>();
    for (const entry of await this.store.entries(this.prefix)) {
      const name = parseName(entry.key);
      if (!name) continue;
      const group = groups.get(name.stem);
      groups.set(name.stem, { name, ...group, [name.part === 'file' && group?.file ? 'twin' : name.part]: entry });
    }
    return [...groups.values()].sort((a, b) => newestFirst(a.name, b.name));
  }

  /** Reads one manifest first, since most callers want no more. */
  private async *inspect(groups: readonly Group[]): AsyncGenerator<Snapshot | Broken> {
    const waiting = groups.filter((group) => group.manifest);
    for (let count = 1; waiting.length > 0; count = READS_AT_ONCE) {
      const batch = await Promise.all(waiting.splice(0, count).map((group) => this.inspectOne(group)));
      yield* batch.filter((found) => found !== undefined);
    }
  }

  private async inspectOne(group: Group): Promise<Snapshot | Broken | undefined> {
    const { name, twin, pin, manifest: entry } = group;
    const stored = entry && (await this.store.readText(entry.key));
    if (!entry || !stored) return undefined;
    const manifest = parseManifest(stored.value);
    const file = twin && manifest && twin.key === fileKeyOf(name, manifest) ? twin : group.file;
    if (!file) return { key: entry.key, problem: 'its snapshot file is missing' };
    if (!manifest) return { key: file.key, problem: 'its manifest is damaged' };
    const { fileBytes = file.bytes } = manifest;
    if (file.bytes !== fileBytes) {
      const state = file.bytes < fileBytes ? 'cut short' : 'damaged';
      return { key: file.key, problem: `it is ${state}: it has ${file.bytes} bytes, and was saved with ${fileBytes}` };
    }
    return { key: file.key, manifest, series: name.series, pinned: pin !== undefined, storedAtMs: entry.storedAtMs };
  }
}
