// The order in which Kubernetes's controllers undo none of a revert. Other keys have no owners, and go in one wave.
//
// - The garbage collector deletes an object whose owner is missing, so owners come first.
// - It remembers owners that it saw deleted. If it hears of a Pod before its ReplicaSet it examines that, takes the Deployment
//   for still gone, and deletes both. So what belongs to an object that is itself owned comes after a pause.
// - A controller makes again what its object still asks for. So deletions follow the changes, and go from the oldest.
// - Nothing can be created in a namespace that is missing. So that comes last, and no controller makes a rival meanwhile.
import type { KeyName } from '../history/selection';
import { namespaceKey } from '../kubernetes/keys';
import type { PastKey } from './keys';
import type { PresentKey } from './messages';
import type { RevertTerms } from './terms';

/** Far more than any chain of owners is long. */
const STAGE_WAVES = 1_000;
/** An encrypted object may be owned by any that can be read, and may be an owner that is not among those. */
const STAGES = { readable: 0, encrypted: 1, ownerUnseen: 2, deletion: 3, namespace: 4 } as const;

export interface Placed {
  readonly name: KeyName;
  /** From 0. */
  readonly wave: number;
  /** Those that the plan writes, if it has no other that could keep it. */
  readonly owners: KeyName[];
}

interface Position extends Placed {
  /** Within a wave, an object follows its owner closely, so that one transaction usually has both. */
  readonly rank: readonly number[];
}

/** `orphans` are the puts that are left out, since no owner of theirs will be there. */
export function inOrder(
  { selection, past, present }: RevertTerms,
  puts: readonly PastKey[],
  deletions: readonly PresentKey[],
): { placed: Placed[]; orphans: KeyName[] } {
  const isNamespace = (name: KeyName): boolean => name.startsWith(namespaceKey(selection.registry, ''));
  const byUid = new Map([...past.values()].flatMap((key) => (key.object?.uid ? [[key.object.uid, key] as const] : [])));
  const [toPut, hasEncrypted] = [new Set(puts), puts.some(({ isEncrypted }) => isEncrypted)];
  const positions = new Map<PastKey, Position | undefined>();

  const positionOf = (key: PastKey): Position | undefined => {
    if (positions.has(key)) return positions.get(key);
    const { name, createRevision, isEncrypted, object } = key;
    const owners = object?.owners.map(({ uid }) => byUid.get(uid)) ?? [];
    const isOwnerUnseen = hasEncrypted && owners.includes(undefined);
    const stage = isNamespace(name)
      ? 'namespace'
      : isEncrypted
        ? 'encrypted'
        : isOwnerUnseen
          ? 'ownerUnseen'
          : 'readable';
    let position: Position = { name, wave: STAGES[stage] * STAGE_WAVES, owners: [], rank: [createRevision] };
    // Owners can form a circle.
    positions.set(key, position);
    const written: KeyName[] = [];
    for (const owner of owners.filter((each) => each && toPut.has(each)) as PastKey[]) {
      const above = positionOf(owner);
      if (!above) continue;
      written.push(owner.name);
      const wave = above.wave + Number(owner.object?.owners.length !== 0);
      if (wave >= position.wave) position = { ...position, wave, rank: [...above.rank, createRevision] };
    }
    const isKept =
      owners.length === 0 || owners.some((owner) => !owner || present.get(owner.name)?.uid === owner.object?.uid);
    positions.set(key, isKept ? position : written.length > 0 ? { ...position, owners: written } : undefined);
    return positions.get(key);
  };

  const removals = deletions.map(({ name, createRevision }) => ({
    name,
    wave: STAGES.deletion * STAGE_WAVES,
    owners: [],
    rank: [createRevision],
  }));
  const all = [...removals, ...puts.flatMap((key) => positionOf(key) ?? [])].sort(
    (a, b) => a.wave - b.wave || compareRanks(a.rank, b.rank),
  );
  const waves = [...new Set(all.map(({ wave }) => wave))];
  const needsPauses = puts.some(({ object, isEncrypted }) => object ?? isEncrypted);
  return {
    placed: all.map(({ name, wave, owners }) => ({ name, owners, wave: needsPauses ? waves.indexOf(wave) : 0 })),
    orphans: puts.filter((key) => !positionOf(key)).map(({ name }) => name),
  };
}

function compareRanks(a: readonly number[], b: readonly number[]): number {
  const at = a.findIndex((each, index) => each !== b[index]);
  return at < 0 ? a.length - b.length : Number(a[at]) - (b[at] ?? -1);
}
