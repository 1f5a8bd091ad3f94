import { isUtf8 } from 'node:buffer';

/** One place in which two documents differ. A side that lacks it is left out. */
export interface FieldChange {
  /** As jq spells it. */
  readonly path: string;
  readonly before?: unknown;
  readonly after?: unknown;
}

/** Undefined unless both are JSON objects or arrays, and differ in more than their spelling. */
export function jsonDiff(before: Buffer, after: Buffer): FieldChange[] | undefined {
  if (!isUtf8(before) || !isUtf8(after)) return undefined;
  try {
    const documents = [before, after].map((bytes) => JSON.parse(bytes.toString(), refuseInexact) as unknown);
    const changes = documents.every(isNested) ? changesBelow('', documents[0], documents[1]) : [];
    return changes.length > 0 ? changes : undefined;
  } catch {
    return undefined;
  }
}

/** Two such numbers could differ and still be read as one. */
function refuseInexact(_: string, value: unknown): unknown {
  if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) throw new RangeError('it is too large');
  return value;
}

function isNested(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

function changesBelow(path: string, before: unknown, after: unknown): FieldChange[] {
  if (!isNested(before) || !isNested(after) || Array.isArray(before) !== Array.isArray(after))
    return before === after ? [] : [{ path: path || '.', before, after }];
  const [old, next] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const step = (name: string): string =>
    /^[a-z_]\w*$/i.test(name)
      ? `.${name}`
      : `${path ? '' : '.'}[${Array.isArray(before) ? name : JSON.stringify(name)}]`;
  return [...new Set([...old.keys(), ...next.keys()])].flatMap((name) =>
    changesBelow(path + step(name), old.get(name), next.get(name)),
  );
}
