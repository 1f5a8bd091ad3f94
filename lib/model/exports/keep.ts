import { isDeepStrictEqual } from 'node:util';
import type { DeclaredExport } from './check';
import { pseudoParameter, unresolvable, type Scope } from './evaluate';
import type { RecordedExport } from './file';
import { alphanumeric } from './names';
import { isFields, type Fields, type OutputDefinition } from './types';

/** The description of an output that exists only for its importers' sake. */
export const KEPT_DESCRIPTION = 'Kept by cdk-etcd at its last value while other stacks import it';

/** The id of the construct that keeps exports, and so the start of its conditions' names. */
export const KEEPER_ID = 'CdkEtcdKeptExports';

/** `restore` adds an output that is gone. `hold` overrides the one with that key. */
export interface Keeping {
  readonly action: 'restore' | 'hold';
  readonly key: string;
  readonly recorded: RecordedExport;
}

/** Whether a deployed output is a stand-in of ours, and not as its author wrote it. */
export function isKept({ Description, Value }: OutputDefinition): boolean {
  const [condition] = isFields(Value) ? [Value['Fn::If']].flat() : [];
  return Description === KEPT_DESCRIPTION || (typeof condition === 'string' && condition.startsWith(KEEPER_ID));
}

export function definitionOf({ Value, Condition }: OutputDefinition): Fields {
  return Condition === undefined ? { Value } : { Condition, Value };
}

/**
 * What a template needs so that the recorded exports stay as they are. An output that is defined as it was is left
 * live: CloudFormation's refusal to change it is then what stops a resource from being replaced under its users.
 */
export function planKeeping(
  exports: readonly RecordedExport[],
  declared: readonly DeclaredExport[],
  outputKeys: Iterable<string>,
): Keeping[] {
  const usedKeys = new Set(outputKeys);
  return exports.flatMap((recorded): Keeping[] => {
    const match = findDeclared(recorded, declared);
    if (!match) return [{ action: 'restore', key: claimKey(recorded, usedKeys), recorded }];
    const definition = definitionOf(match.output);
    const isLiteral = isDeepStrictEqual(definition, { Value: recorded.value });
    const isLive = !recorded.pinned && match.applies !== false && isDeepStrictEqual(definition, recorded.definition);
    return isLiteral || isLive ? [] : [{ action: 'hold', key: match.key, recorded }];
  });
}

/** What synthesis knows of a deployed stack: its id, and what follows from that. */
export function scopeOfStackId(stackId: string): Scope {
  const unknown = (): never => unresolvable('only a deploy can tell');
  const ref = (name: string): unknown => pseudoParameter(name, stackId);
  return { ref, attribute: unknown, condition: unknown, importValue: unknown, mappings: unknown };
}

function findDeclared(recorded: RecordedExport, declared: readonly DeclaredExport[]): DeclaredExport | undefined {
  const named = declared.filter(({ name }) => name === recorded.name);
  const hasSameKey = ({ key }: DeclaredExport): boolean => key === recorded.outputKey;
  return (
    named.find(({ applies }) => applies === true) ??
    named.find(hasSameKey) ??
    named[0] ??
    // A name that cannot be worked out is taken to be the one that this output exported before.
    declared.find((each) => typeof each.name !== 'string' && hasSameKey(each))
  );
}

/** The old key if it is free, since `Fn::GetStackOutput` and scripts read outputs by key. */
function claimKey({ name, outputKey }: RecordedExport, usedKeys: Set<string>): string {
  const wanted = outputKey ?? `Export${alphanumeric(name)}`.slice(0, 255);
  let key = wanted;
  for (let count = 1; usedKeys.has(key); count++) key = `${wanted.slice(0, 240)}Kept${count}`;
  usedKeys.add(key);
  return key;
}
