// Where a Kubernetes API server keeps its objects.

export const DEFAULT_REGISTRY = '/registry/';

export const DEFINITIONS = 'apiextensions.k8s.io/customresourcedefinitions';

export interface ObjectKey {
  /** Such as `pods`, `services/specs` or `example.com/widgets`. */
  readonly resource: string;
  /** What follows that: a name, or a namespace and a name. */
  readonly path: readonly string[];
}

/** A group has a dot in its name, and no built-in resource has. Undefined for a key that is no object's. */
export function objectKeyOf(registry: string, key: string): ObjectKey | undefined {
  if (!key.startsWith(registry)) return undefined;
  const parts = key.slice(registry.length).split('/');
  const [first = ''] = parts;
  const resourceParts = first.includes('.') || first === 'services' ? 2 : 1;
  if (parts.length <= resourceParts) return undefined;
  return { resource: parts.slice(0, resourceParts).join('/'), path: parts.slice(resourceParts) };
}

/** No name has a slash in it, so a cluster-scoped object has none, whatever it is called. */
export function namespaceOf(registry: string, key: string): string | undefined {
  const path = objectKeyOf(registry, key)?.path;
  return path?.length === 2 ? path[0] : undefined;
}

export function namespaceKey(registry: string, namespace: string): string {
  return `${registry}namespaces/${namespace}`;
}

/** The key of the namespace that an object is in. */
export function namespaceKeyFor(registry: string, key: string): string | undefined {
  const namespace = namespaceOf(registry, key);
  return namespace && namespaceKey(registry, namespace);
}

export function isNamespaceName(text: string): boolean {
  return /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text);
}
