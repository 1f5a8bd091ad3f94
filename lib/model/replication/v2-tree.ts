import * as z from 'zod';

export const V2Node = z.object({
  key: z.string().default('/'),
  value: z.string().default(''),
  dir: z.boolean().default(false),
  createdIndex: z.number().default(0),
  modifiedIndex: z.number().default(0),
  /** Seconds left when it was read. */
  ttl: z.number().optional(),
  expiration: z.string().optional(),
  get nodes() {
    return z.array(V2Node).default([]);
  },
});
export type V2Node = z.infer<typeof V2Node>;

export interface V2Expiry {
  /** By the source's clock, so it only tells expiries apart. */
  readonly atSecond: number;
  readonly secondsLeft: number;
}

export interface V2Key extends Pick<V2Node, 'createdIndex' | 'modifiedIndex'> {
  readonly key: Buffer;
  readonly value: string;
  readonly expiry?: V2Expiry;
}

export interface FlatTree {
  /** In v3's order, which is by bytes. */
  readonly keys: V2Key[];
  /** What v2 hides, or v3 cannot hold. */
  readonly notes: string[];
}

/** Turns v2 trees into v3 keys. A key expires when it, or any directory above it, first does. */
export function flattenV2(roots: readonly V2Node[]): FlatTree {
  const keys: V2Key[] = [];
  const [empty, garbled]: [string[], string[]] = [[], []];
  const visit = (node: V2Node, inherited?: V2Expiry): void => {
    const own = expiryOf(node);
    const expiry = own && (!inherited || own.atSecond < inherited.atSecond) ? own : inherited;
    if (node.dir) {
      if (node.nodes.length === 0 && node.key !== '/') empty.push(node.key);
      for (const child of node.nodes) visit(child, expiry);
    } else {
      if (node.key.includes('\ufffd') || node.value.includes('\ufffd')) garbled.push(node.key);
      const { value, createdIndex, modifiedIndex } = node;
      keys.push({ key: Buffer.from(node.key), value, expiry, createdIndex, modifiedIndex });
    }
  };
  for (const root of roots) visit(root);
  keys.sort((a, b) => a.key.compare(b.key));

  const twin = keys.find(({ key }, index) => keys[index - 1]?.key.equals(key));
  if (twin) throw new Error(`v2 lists ${JSON.stringify(twin.key.toString())} twice: their names are not UTF-8.`);
  const notes = [
    'v2 does not list names that start with _, so only those that were given as hidden paths were copied.',
    ...listed('v3 has no directories, so these empty ones were left out', empty),
    ...listed('v2 gives U+FFFD for bytes that are not UTF-8, so these may differ from what was written', garbled),
  ];
  return { keys, notes };
}

function expiryOf({ ttl, expiration }: V2Node): V2Expiry | undefined {
  if (expiration === undefined) return undefined;
  return { atSecond: Math.ceil(Date.parse(expiration) / 1000), secondsLeft: ttl ?? 0 };
}

function listed(what: string, keys: readonly string[]): string[] {
  const shown = keys.toSorted().slice(0, 10);
  const rest = keys.length > shown.length ? ` and ${keys.length - shown.length} more` : '';
  return keys.length === 0 ? [] : [`${what}: ${shown.map((key) => JSON.stringify(key)).join(', ')}${rest}.`];
}
