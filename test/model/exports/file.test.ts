import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { formatExportsFile, parseExportsFile } from '../../../lib/model/exports/file';
import { KEPT_DESCRIPTION } from '../../../lib/model/exports/keep';
import { recordImports } from '../../../lib/model/exports/record';
import type { DeployedStack } from '../../../lib/model/exports/types';

const FORMAT_1 = readFileSync(join(__dirname, '../../fixtures/exports/format-1.json'), 'utf8');
const parse = (text: string) => parseExportsFile(Buffer.from(text), 'cdk.exports.json');
const file = parse(FORMAT_1);
const { stackId, exports: recorded } = file.stacks[0]!;

describe('the exports file', () => {
  test('format 1 opens, and is written back byte for byte', () => {
    expect(recorded.map(({ name, value, pinned }) => [name, value, pinned])).toEqual([
      ['Etcd-Etcd0PrivateIP', '10.0.0.10', undefined],
      ['Etcd-Port', '2379', true],
    ]);
    expect(formatExportsFile(file)).toBe(FORMAT_1);
  });

  test('a byte order mark and CRLF change nothing', () => {
    expect(parse(`\uFEFF${FORMAT_1.replaceAll('\n', '\r\n')}`)).toEqual(file);
  });

  test.each([
    [' \r\n', 'cdk.exports.json is empty. Restore it'],
    [FORMAT_1.replace('  "stacks"', '<<<<<<< HEAD\r\n  "stacks"'), 'has a merge conflict at line 3'],
    [FORMAT_1.slice(0, 90), 'is not JSON'],
    ['null', 'is not an exports file'],
    ['{"format": 2}', 'has format 2, and this release reads up to 1. Upgrade cdk-etcd.'],
    [FORMAT_1.replace('"2379"', '2379'), 'has 2379 at stacks[0].exports[1].value, which must be text'],
    [FORMAT_1.replace(stackId, 'Etcd'), `has "Etcd" at stacks[0].stackId, which must be a stack's ARN`],
    [FORMAT_1.replace('Etcd-Port', 'Etcd-Etcd0PrivateIP'), 'lists Etcd-Etcd0PrivateIP twice'],
  ])('refuses bad file %#', (text, message) => {
    expect(() => parse(text)).toThrow(message);
  });

  test('the order in which things were found never shows', () => {
    const shuffled = <T>(items: readonly T[]) => fc.shuffledSubarray([...items], { minLength: items.length });
    const property = fc.property(shuffled(recorded), shuffled(Object.keys(recorded[1]!)), (exports, keys) => {
      const rebuilt = exports.map((each: any) => ({
        ...Object.fromEntries(keys.map((key) => [key, each[key]])),
        importedBy: each.importedBy.toReversed(),
      }));
      expect(formatExportsFile({ stacks: [{ exports: rebuilt as any, stackId }], format: 1 })).toBe(FORMAT_1);
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('recording', () => {
  const port = { name: 'Etcd-Port', value: '2379', outputKey: 'Port', importedBy: ['Workers'] };
  const record = (stack: Partial<DeployedStack>, into = file) =>
    recordImports(into, { stackId, template: {}, imported: [port], ...stack } as DeployedStack, new Set());

  test('drops what is not imported, and keeps pins and fields from a later release', () => {
    const later = parse(FORMAT_1.replace(/"(format|stackId|name)"/g, '"later": true, $&'));
    const { file: next, dropped } = record({}, later);
    expect(dropped).toEqual(['Etcd-Etcd0PrivateIP']);
    expect(next).toEqual({
      format: 1,
      later: true,
      stacks: [{ stackId, later: true, exports: [{ ...port, pinned: true, later: true }] }],
    });
  });

  test("leaves another account's stack, and replaces a deleted one of the same name", () => {
    expect(record({ stackId: stackId.replace('123456789012', '210987654321') }).file.stacks).toHaveLength(2);
    const remade = stackId.replace('6f1c', '0000');
    expect(record({ stackId: remade }).file.stacks).toEqual([{ stackId: remade, exports: [port] }]);
  });

  test("remembers the author's definition while a stand-in is deployed", () => {
    const template = { Outputs: { Port: { Description: KEPT_DESCRIPTION, Value: '2379' } } };
    expect(record({ template }).recorded[0]!.definition).toEqual({ Value: { Ref: 'Port' } });
  });
});
