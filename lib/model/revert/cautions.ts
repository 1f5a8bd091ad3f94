// What stops a revert, and what it cannot bring back.
import { keyOf, nameOfText, type KeyName, type Selection } from '../history/selection';
import { DEFINITIONS, namespaceKey, namespaceKeyFor, objectKeyOf } from '../kubernetes/keys';
import type { KubernetesObject } from '../kubernetes/object';
import { printable, printableText } from '../printable';
import type { PastKey } from './keys';
import type { RevertPlan } from './plan';
import type { RevertTerms } from './terms';

/** Known from the backups alone. With `overwrite`, what was not there is to be deleted. */
export function whyWrongMoment({
  selection,
  past,
  overwrite,
}: Pick<RevertTerms, 'selection' | 'past' | 'overwrite'>): string | undefined {
  const { keys, prefixes, namespaces, registry } = selection;
  for (const namespace of namespaces) {
    const deletedAt = past.get(namespaceKey(registry, namespace))?.object?.deletedAt;
    // Kubernetes gives whole seconds.
    const earlier = deletedAt && new Date(Date.parse(deletedAt) - 1000).toISOString();
    if (earlier)
      return `namespace ${namespace} was already being deleted. Give an earlier moment, such as --at ${earlier}`;
  }
  const names = [...past.keys()];
  const [absent] = [
    ...namespaces
      .filter((each) => !past.has(namespaceKey(registry, each)))
      .map((each) => `no namespace ${each} under ${show(registry)}`),
    ...keys.filter((name) => !past.has(name)).map((name) => `no key ${show(name)}`),
    ...prefixes
      .filter((prefix) => !names.some((name) => name.startsWith(prefix)))
      .map((prefix) => `no key under ${show(prefix)}`),
  ];
  return absent && !overwrite ? `there was ${absent}. cdk-etcd history shows when there was` : undefined;
}

export function whyNotNow({ selection: { namespaces, registry }, past, present }: RevertTerms): string | undefined {
  for (const namespace of namespaces) {
    const key = namespaceKey(registry, namespace);
    const now = present.get(key);
    if (now?.isTerminating)
      return `Namespace ${namespace} is still terminating, and Kubernetes would empty it again. Wait until kubectl get namespace ${namespace} finds none.`;
    if (now && now.isTerminating === undefined && past.has(key) && now.digest !== past.get(key)?.digest)
      return `Namespace ${namespace} has changed and is encrypted, so it may be terminating. If it is not, revert its keys with --prefix.`;
  }
  return undefined;
}

const show = (name: KeyName): string => printable(keyOf(name));

function volumeKey(registry: KeyName, object?: KubernetesObject): KeyName | undefined {
  return object?.volumeName && `${registry}persistentvolumes/${nameOfText(object.volumeName)}`;
}

/** The two groups that Kubernetes itself keeps under a dotted name have no namespaced objects. */
function definitionKey(registry: KeyName, name: KeyName): KeyName | undefined {
  const { resource = '', path = [] } = objectKeyOf(registry, name) ?? {};
  const [group = '', plural] = resource.split('/');
  return group.includes('.') && path.length === 2 ? `${registry}${DEFINITIONS}/${plural}.${group}` : undefined;
}

/** The keys outside the selection on which its objects depend. */
export function keysToCheck({ registry }: Selection, past: Iterable<PastKey>): KeyName[] {
  const keys = [...past].flatMap(({ name, object }) => [
    volumeKey(registry, object),
    definitionKey(registry, name),
    namespaceKeyFor(registry, name),
  ]);
  return [...new Set(keys.filter(Boolean) as KeyName[])];
}

export function cautionsOf({ selection: { registry }, past, present }: RevertTerms, { writes }: RevertPlan): string[] {
  const isNew = (key: PastKey): boolean => !present.has(key.name) || present.get(key.name)?.uid !== key.object?.uid;
  const created = writes.flatMap(({ name }) => past.get(name) ?? []).filter(isNew);
  const written = new Set(writes.map(({ name }) => name));
  const isGone = (key?: KeyName): boolean =>
    Boolean(key) && !present.has(key as KeyName) && !written.has(key as KeyName);
  const uids = new Set([...past.values()].map(({ object }) => object?.uid));
  const cautions = created.flatMap(({ name, object, isEncrypted }) => {
    const path = `${object?.namespace}/${object?.name}`;
    const definition = definitionKey(registry, name);
    return [
      isGone(volumeKey(registry, object)) &&
        `The volume ${object?.volumeName} of claim ${path} has been deleted. etcd cannot bring its data back.`,
      object?.isLoadBalancer && `Service ${path} gets a new load balancer, whose address may differ.`,
      object?.kind === 'Service' &&
        'A Service gets its old cluster IP and node ports, which another may have been given since.',
      object?.kind === 'Pod' &&
        'Pods start new containers. What the old ones held in memory or in an emptyDir is gone.',
      isGone(definition) &&
        `Custom resources stay hidden until their definition is back: --key ${show(definition ?? '')}`,
      object &&
        isGone(namespaceKeyFor(registry, name)) &&
        `Namespace ${object.namespace} is missing, and this does not bring it back: --namespace ${object.namespace}`,
      isEncrypted && 'Encrypted values go back as they were, so the API server must still have their key.',
      ...(object?.owners ?? [])
        .filter(({ uid }) => !uids.has(uid))
        .map(
          (owner) =>
            `${owner.kind} ${owner.name} is not among these keys. If it is gone, Kubernetes deletes what it owns again.`,
        ),
    ];
  });
  return [...new Set(cautions.filter(Boolean) as string[])].map(printableText);
}
