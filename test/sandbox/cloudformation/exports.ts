import { validationError } from '../errors';
import type { Output, Stack } from './stack';

export interface Export {
  readonly name: string;
  readonly value: string;
  readonly stack: Stack;
}

const LONGEST_VALUE = 1024;
const inProse = new Intl.ListFormat('en-GB');

/** The region's exports, read from the outputs of its stacks, and the locks that imports put on them. */
export class Exports {
  constructor(private readonly stacks: readonly Stack[]) {}

  list(): Export[] {
    return this.stacks.flatMap((stack) =>
      stack.outputs.flatMap(({ exportName: name, value }) => (name === undefined ? [] : [{ name, value, stack }])),
    );
  }

  find(name: string): Export | undefined {
    return this.list().find((candidate) => candidate.name === name);
  }

  valueOf(name: string): string {
    const found = this.find(name);
    if (!found) throw validationError(`No export named ${name} found`);
    return found.value;
  }

  importers(name: string): string[] {
    return this.stacks.filter((stack) => stack.imports.has(name)).map((stack) => stack.name);
  }

  /** What is refused before any resource is touched: dropping an imported name, or taking another stack's. */
  checkNames(stack: Stack, names: readonly string[]): void {
    for (const { name, stack: owner } of this.list()) {
      if (owner === stack && !names.includes(name)) this.requireUnused(name, 'deleted');
      if (owner !== stack && names.includes(name)) {
        throw new Error(`Export with name ${name} is already exported by stack ${owner.name}`);
      }
    }
  }

  /** What is refused only after the resources have been updated. */
  checkValues(stack: Stack, outputs: readonly Output[]): void {
    this.checkNames(
      stack,
      outputs.flatMap(({ exportName }) => exportName ?? []),
    );
    for (const { key, value, exportName } of outputs) {
      if (exportName === undefined) continue;
      if (value.length > LONGEST_VALUE) {
        throw new Error(`Cannot export output ${key} with length ${value.length}. Max length of 1024 exceeded.`);
      }
      if (value.trim() === '') {
        throw new Error(`Cannot export output ${key}. Exported values must not be empty or whitespace-only.`);
      }
      if (this.find(exportName)?.value !== value) this.requireUnused(exportName, 'updated');
    }
  }

  private requireUnused(name: string, change: 'deleted' | 'updated'): void {
    const importers = this.importers(name);
    if (importers.length === 0) return;
    throw new Error(`Export ${name} cannot be ${change} as it is in use by ${inProse.format(importers)}`);
  }
}
