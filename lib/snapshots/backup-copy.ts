import { hasErrorName } from '../aws/client-config';
import { ObjectExistsError } from '../aws/transfer';
import { parseSegment, segmentName, type Segment } from '../model/history/segments';
import { floorsOf, identityOf, logForCopy, snapshotsToCopy, stemInCopy, type Sides } from '../model/snapshots/copies';
import { PIN_FORMAT, type Manifest, type Snapshot } from '../model/snapshots/manifest';
import { parseName, SUFFIXES } from '../model/snapshots/names';
import type { Retention } from '../model/snapshots/prune-job';
import { fileKeyOf, keyBeside, parseManifest, type Catalogue } from './catalogue';
import { ChangeLog } from './change-log';
import { reseal, sealedSuffix, WrongKeyError, type SnapshotIdentity } from './file-format';
import type { Recipients } from './keyring';
import { untilAborted } from './until-aborted';

export interface CopyParts {
  readonly source: Catalogue;
  readonly copy: Catalogue;
  readonly retention?: Retention;
  /** Absent if files keep their keys. */
  readonly keys?: { readonly from: readonly SnapshotIdentity[]; readonly to: () => Promise<Recipients> };
  /** Whether another member should be given time to copy it. */
  readonly isLeft: (newest: Snapshot) => boolean;
  readonly signal: AbortSignal;
}

/** `recent` is what a restore to the latest moment needs. */
export type Scope = 'recent' | 'all';

/** Copies a cluster's snapshots and log to another location, where they stand alone. It only adds, so any step can be repeated. */
export class BackupCopy {
  constructor(private readonly parts: CopyParts) {}

  /** The keys of their manifests at the source. */
  async missingSnapshots(scope: Scope): Promise<string[]> {
    const snapshots = await this.snapshots(scope);
    const [newest] = snapshots.source;
    // Only the newest is looked for again within a minute.
    const left = newest && this.parts.isLeft(newest) ? newest.key : undefined;
    const missing = snapshotsToCopy(snapshots, this.parts.retention).filter(({ key }) => key !== left);
    return missing.map(({ key }) => keyBeside(key, 'manifest'));
  }

  /** Their keys at the source, each cluster's in order. */
  async missingSegments(scope: Scope): Promise<string[]> {
    const { copy, signal } = this.parts;
    const wanted = await this.wantedSegments(scope);
    const missing = new Map(wanted.map((segment) => [identityOf(segment), segment.key]));
    // The copy may keep far more than the source does, so little of it is listed and none is held.
    for (const [clusterId, revision] of floorsOf(wanted)) {
      for await (const page of new ChangeLog(copy.store, copy.prefix).pagesFrom(clusterId, revision)) {
        signal.throwIfAborted();
        for (const segment of page) missing.delete(identityOf(segment));
      }
    }
    return [...missing.values()];
  }

  /** The manifest goes last, as at the source. One that has been pruned meanwhile is passed over. */
  async copySnapshot(manifestKey: string): Promise<void> {
    const { source, copy } = this.parts;
    const name = parseName(manifestKey);
    const manifest = parseManifest((await source.store.readText(manifestKey))?.value ?? '');
    if (!name || !manifest) return;
    const [key, stem] = [fileKeyOf(name, manifest), copy.prefix + stemInCopy(manifest)];
    if (await source.store.has(keyBeside(key, 'pin'))) {
      const reason = (await source.pinReason(key)) ?? '';
      await copy.store.create(stem + SUFFIXES.pin, { format: PIN_FORMAT, reason });
    }
    if (await copy.store.has(stem + SUFFIXES.manifest)) return;
    const copied = await this.copyFile(key, `${stem}.db`);
    if (!copied) return;
    // It may be another member's upload, whose header has another length.
    const [file] = (await copy.store.entries(copy.prefix)).filter((entry) => entry.key === copied.key);
    const own: Manifest = { ...manifest, encryptedTo: copied.names ?? manifest.encryptedTo, fileBytes: file?.bytes };
    await copy.store.create(stem + SUFFIXES.manifest, own);
  }

  async copySegment(key: string): Promise<void> {
    const { source, copy } = this.parts;
    const segment = parseSegment(source.prefix, key);
    if (!segment) return;
    const name = segmentName(copy.prefix, segment);
    if (segment.kind === 'changes' || segment.kind === 'roster') await this.copyFile(key, name);
    else await this.transfer(key, name, (file) => Promise.resolve(file));
  }

  /** `name` lacks the suffix of its packing. A file that the members' keys do not open keeps its own. */
  private async copyFile(key: string, name: string): Promise<{ key: string; names?: string[] } | undefined> {
    const { keys } = this.parts;
    if (keys) {
      const { recipients, names } = await keys.to();
      const to = name + sealedSuffix(recipients);
      try {
        const isThere = await this.transfer(key, to, (file) => reseal(file, keys.from, recipients));
        return isThere ? { key: to, names } : undefined;
      } catch (error) {
        if (!(error instanceof WrongKeyError) || error.failures.length > 0) throw error;
      }
    }
    const to = name + key.slice(key.lastIndexOf('.zst'));
    return (await this.transfer(key, to, (file) => Promise.resolve(file))) ? { key: to } : undefined;
  }

  /** False if the source no longer has it. */
  private async transfer(
    from: string,
    to: string,
    convert: (file: AsyncIterable<Uint8Array>) => Promise<AsyncIterable<Uint8Array>>,
  ): Promise<boolean> {
    const { source, copy, signal } = this.parts;
    const file = await source.store.download(from).catch((error: unknown) => {
      if (!hasErrorName(error, 'NoSuchKey')) throw error;
    });
    if (!file) return false;
    try {
      await copy.store.upload(to, await convert(untilAborted(file, signal)), { ifAbsent: true });
    } catch (error) {
      if (!(error instanceof ObjectExistsError)) throw error;
    } finally {
      file.destroy();
    }
    return true;
  }

  private async wantedSegments(scope: Scope): Promise<Segment[]> {
    const { source, retention } = this.parts;
    const snapshots = await this.snapshots(scope);
    const log = new ChangeLog(source.store, source.prefix);
    if (scope === 'all') return logForCopy(await log.all(), snapshots, retention);
    // After a restore, the end of the cluster before it counts too.
    const floors = [...snapshots.source, ...snapshots.copy].map(({ manifest }) => manifest);
    const distinct = floors.filter((each, index) => index === 0 || each.clusterId !== floors[0]?.clusterId);
    return (await Promise.all(distinct.map(({ clusterId, revision }) => log.from(clusterId, revision)))).flat();
  }

  /** The copy is read first, so that it has nothing newer than the source. */
  private async snapshots(scope: Scope): Promise<Sides<Snapshot>> {
    const read = async (side: Catalogue): Promise<Snapshot[]> =>
      scope === 'all' ? side.list() : [(await side.newest()) ?? []].flat();
    const copy = await read(this.parts.copy);
    return { copy, source: await read(this.parts.source) };
  }
}
