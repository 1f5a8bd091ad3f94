import { messageOf } from '../../model/errors';
import { parseSegment } from '../../model/history/segments';
import type { CopyConfig } from '../../model/snapshots/config';
import { isLeftToTaker, stemInCopy } from '../../model/snapshots/copies';
import type { Manifest } from '../../model/snapshots/manifest';
import { parseName, SUFFIXES } from '../../model/snapshots/names';
import type { Spec } from '../../model/state/spec';
import type { CopyLag } from '../../model/state/status';
import { BackupCopy } from '../../snapshots/backup-copy';
import { Catalogue } from '../../snapshots/catalogue';
import { BadFileError } from '../../snapshots/file-format';
import type { Node } from '../node';
import { CopyLane } from './copy-lane';
import { catalogueOf, lastingRecipients, type Result, type Terms, type Tools } from './tools';

const SEGMENTS_AT_ONCE = 8;

/** Each copy has a lane for snapshots and one for the log, so that none waits for another. */
export async function copyBackups(
  node: Node,
  { situation: { spec } }: Terms<'copyBackups'>,
  tools: Tools<'copyBackups'>,
): Result<'copyBackups'> {
  const copies = (spec.snapshots.copies ?? []).map((config) => lanesTo(node, spec, config, tools));
  const onAdded = (key: string): void => {
    for (const { snapshots, log } of copies) {
      if (parseSegment(spec.snapshots.prefix, key)) log.add(key);
      else if (parseName(key)?.part === 'manifest') snapshots.add(key);
    }
  };
  tools.show(() => copies.map(lagOf));
  node.backups.on('added', onAdded);
  try {
    await Promise.all(copies.flatMap(({ snapshots, log }) => [snapshots.run(), log.run()]));
  } finally {
    node.backups.off('added', onAdded);
  }
}

export function copyHolds(
  node: Node,
  { region, bucket, prefix }: CopyConfig,
): (manifest: Manifest) => Promise<boolean> {
  const store = node.bucketAt({ bucket, region });
  return (manifest) => store.has(prefix + stemInCopy(manifest) + SUFFIXES.manifest);
}

interface Lanes {
  readonly name: string;
  readonly snapshots: CopyLane;
  readonly log: CopyLane;
}

function lagOf({ name, snapshots, log }: Lanes): CopyLag {
  return {
    name,
    behindSeconds: Math.max(snapshots.behindSeconds, log.behindSeconds),
    error: log.error ?? snapshots.error,
  };
}

function lanesTo(node: Node, spec: Spec, config: CopyConfig, { signal, until }: Tools<'copyBackups'>): Lanes {
  const { name, region, bucket, prefix, encryption, retention } = config;
  const source = catalogueOf(node, spec);
  const copy = new BackupCopy({
    source,
    copy: new Catalogue(node.bucketAt({ bucket, region }), prefix, source.owner),
    retention,
    keys: encryption && {
      from: node.keyring.identities(spec.snapshots.encryption),
      to: lastingRecipients(node, encryption),
    },
    isLeft: (newest) => isLeftToTaker(newest, node.self.name, node.clock.now().wallMs),
    signal,
  });
  const complain = (problem: string): void =>
    node.log.ongoing(`copy ${name}`, 'error', `cannot copy backups to ${name}: ${problem}`);
  const copyAll = async (keys: readonly string[], copyOne: (key: string) => Promise<void>): Promise<void> => {
    const outcomes = await Promise.allSettled(keys.map(copyOne));
    for (const [index, outcome] of outcomes.entries()) {
      if (outcome.status === 'fulfilled') continue;
      // No later try would mend it, and drills raise their own alarm.
      if (!(outcome.reason instanceof BadFileError)) throw outcome.reason;
      complain(`${source.store.url(keys[index] ?? '')}: ${messageOf(outcome.reason)}`);
    }
  };
  const shared = { isFirst: async () => (await until(() => true)).isFirst, complain, clock: node.clock, signal };
  const snapshots = new CopyLane({
    ...shared,
    atOnce: 1,
    missing: (scope) => copy.missingSnapshots(scope),
    copy: (keys) => copyAll(keys, (key) => copy.copySnapshot(key)),
  });
  const holdsWrites = (key: string): boolean => parseSegment(source.prefix, key)?.kind === 'changes';
  const log = new CopyLane({
    ...shared,
    atOnce: SEGMENTS_AT_ONCE,
    missing: (scope) => copy.missingSegments(scope),
    // Rosters go first here too, so that no write is there without the access that guarded it.
    async copy(keys, { inOrder }): Promise<void> {
      const copyPart = (part: readonly string[]): Promise<void> => copyAll(part, (key) => copy.copySegment(key));
      const [others, changes] = [keys.filter((key) => !holdsWrites(key)), keys.filter(holdsWrites)];
      // An old roster that can never be copied must not keep the rest of its batch out for good.
      if (!inOrder) return copyPart(others).finally(() => copyPart(changes));
      for (const part of [others, ...changes.map((key) => [key])]) await copyPart(part);
    },
  });
  return { name, snapshots, log };
}
