import { isSelected, type KeyName, type Selection } from '../history/selection';
import { DEFINITIONS, namespaceKey, namespaceKeyFor, objectKeyOf } from '../kubernetes/keys';
import { NO_LEASE } from '../replication/migration';
import type { Guard, PresentKey, Skipped, Write } from './messages';
import { inOrder } from './order';
import type { RevertTerms } from './terms';

/** Volumes, or all the objects in one, go with these. */
const WEIGHTY_RESOURCES = ['persistentvolumeclaims', 'persistentvolumes', 'namespaces', DEFINITIONS];

export interface PlannedWrite extends Omit<Write, 'value' | 'lease'> {
  readonly action: 'create' | 'change' | 'delete';
}

export interface RevertPlan {
  /** In the order in which to make them. */
  readonly writes: readonly PlannedWrite[];
  readonly skipped: readonly Skipped[];
}

export function planRevert(terms: RevertTerms): RevertPlan {
  const { selection, past, present } = terms;
  const newer = [...present.keys()].filter((name) => !past.has(name) && isSelected(selection, name));
  const differing = [...past.keys(), ...newer].filter((name) => past.get(name)?.digest !== present.get(name)?.digest);
  const skipped: Skipped[] = [];
  const due = differing.filter((name) => {
    const reason = whyLeftAlone(terms, name);
    if (reason) skipped.push({ name, reason });
    return !reason;
  });
  const puts = due.flatMap((name) => past.get(name) ?? []);
  const deletions = due.flatMap((name) => (past.has(name) ? [] : (present.get(name) as PresentKey)));

  const { placed, orphans } = inOrder(terms, puts, deletions);
  const guardOn = (name: KeyName): Guard => ({ name, modRevision: present.get(name)?.modRevision ?? 0 });
  const written = new Set<KeyName>();
  const writes = placed.map(({ name, wave, owners }): PlannedWrite => {
    const action = !past.has(name) ? 'delete' : present.has(name) ? 'change' : 'create';
    const namespace = action === 'delete' ? undefined : namespaceKeyFor(selection.registry, name);
    written.add(name);
    return {
      ...guardOn(name),
      action,
      wave,
      owners,
      namespace: namespace && !written.has(namespace) ? guardOn(namespace) : undefined,
    };
  });
  return { writes, skipped: [...skipped, ...orphans.map((name): Skipped => ({ name, reason: 'owner' }))] };
}

function whyLeftAlone(terms: RevertTerms, name: KeyName): Skipped['reason'] | undefined {
  const { selection, past, present, liveLeases, overwrite, upTo } = terms;
  const [then, now] = [past.get(name), present.get(name)];
  if (upTo && (now ? now.modRevision > upTo.revision : upTo.names.has(name))) return 'later';
  if (now && !overwrite) return then ? 'changed' : 'created';
  const isSameObject = now?.uid !== undefined && now.uid === then?.object?.uid;
  const isWeighty = WEIGHTY_RESOURCES.includes(objectKeyOf(selection.registry, name)?.resource ?? '');
  if (now && !isSameObject && (now.hasFinalizers || isWeighty)) return 'protected';
  if (!then) return undefined;
  if (then.object?.deletedAt) return 'terminating';
  if (present.get(namespaceKeyFor(selection.registry, name) ?? '')?.isTerminating) return 'emptying';
  return then.lease === NO_LEASE || liveLeases.has(then.lease) ? undefined : 'lease';
}

/** If the writes did nothing but bring these back. Only Kubernetes can take them away again, with what its controllers have added. */
export function createdNamespaces(
  { namespaces, registry }: Selection,
  writes: readonly PlannedWrite[],
): string[] | undefined {
  const isCreated = (key: KeyName): boolean => writes.some(({ name, action }) => name === key && action === 'create');
  const created = namespaces.filter((each) => isCreated(namespaceKey(registry, each)));
  const whole = { keys: [], prefixes: [], namespaces: created, registry };
  return created.length > 0 && writes.every(({ name }) => isSelected(whole, name)) ? created : undefined;
}
