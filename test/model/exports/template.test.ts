import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { KEPT_DESCRIPTION, type Keeping } from '../../../lib/model/exports/keep';
import { patchTemplate } from '../../../lib/model/exports/patch';
import { parseTemplate } from '../../../lib/model/exports/template';

const YAML = readFileSync(join(__dirname, '../../fixtures/exports/etcd-after.yaml'), 'utf8');
const keeping = (action: Keeping['action'], key: string, value: string): Keeping => ({
  action,
  key,
  recorded: { name: `Etcd-${key}`, value, importedBy: ['A'] },
});

describe('reading', () => {
  test('short tags are spelled out', () => {
    const { Conditions, Outputs } = parseTemplate(YAML, 't');
    expect(Conditions).toEqual({ Secure: { 'Fn::Not': [{ 'Fn::Equals': [{ Ref: 'Port' }, 80] }] } });
    expect(Outputs!.Url!.Value).toEqual({
      'Fn::Sub': ['${Scheme}://etcd.internal:${Port}', { Scheme: { 'Fn::If': ['Secure', 'https', 'http'] } }],
    });
  });

  test('a map of 40,000 keys takes seconds, not minutes', () => {
    const keys = Array.from({ length: 40_000 }, (_, index) => `  k${index}: 1\n`);
    const { user } = process.cpuUsage();
    const { Mappings } = parseTemplate(`Resources: {}\nMappings:\n${keys.join('')}`, 't');
    expect(Object.keys(Mappings!)).toHaveLength(40_000);
    expect((process.cpuUsage().user - user) / 1e6).toBeLessThan(15);
  });

  test('an alias keeps its tag', () => {
    const { Outputs } = parseTemplate('Resources: {}\nOutputs:\n  A: { Value: &v !Ref X }\n  B: { Value: *v }', 't');
    expect(Outputs!.B).toEqual({ Value: { Ref: 'X' } });
  });

  test.each([
    ['', 't is not a CloudFormation template: it has no Resources section.'],
    ['{"Resources": {', 't is not valid JSON'],
    ['Resources:\n\tA: 1', /t is not valid YAML: Tabs .* line 2, column 1$/],
    ['Resources: &a\n  B: *a', 't is not valid YAML'],
    ['Resources: {}\n<<<<<<< HEAD\r\n', 't has a merge conflict at line 2'],
    ['Resources: {}\nOutputs:\n  A: { Export: name }', 'Outputs.A.Export'],
  ])('refuses %j', (text, message) => {
    expect(() => parseTemplate(text, 't')).toThrow(message);
  });
});

describe('patching', () => {
  test('YAML keeps its comments, tags and spelling', () => {
    const text = `${YAML}Metadata: { Account: 012345678901, Version: 1.10 }\n`;
    const keepings = [keeping('restore', 'Ip', '10.0.0.10'), keeping('hold', 'VpcId', 'vpc-1')];
    const added = `  Ip:\n    Description: "${KEPT_DESCRIPTION}"\n    Value: "10.0.0.10"\n    Export:\n      Name: "Etcd-Ip"\n`;
    expect(patchTemplate(text, keepings, 't')).toBe(
      text.replace('!Ref Vpc #', '"vpc-1" #').replace('Metadata:', `${added}Metadata:`),
    );
  });

  test('of a repeated key the last is read, and patched', () => {
    const text = 'Description: a\nDescription: b\nResources: {}\nOutputs:\n  VpcId: { Value: x, Value: y }\n';
    expect(parseTemplate(text, 't')).toMatchObject({ Description: 'b', Outputs: { VpcId: { Value: 'y' } } });
    expect(patchTemplate(text, [keeping('hold', 'VpcId', 'vpc-1')], 't')).toBe(text.replace(': y', ': "vpc-1"'));
  });

  const json = parseTemplate(YAML, 't');
  const layouts = [
    YAML,
    YAML.trimEnd(),
    `---\n${YAML}# The end.\n...\n`,
    YAML.replaceAll('\n', '\r\n'),
    YAML.replace('  Url:\n', '  Url:\n    Condition: Secure\n'),
    `${YAML}    Description: |\n      Two\n      lines\n\n`,
    YAML.replace(/Outputs:[^]*/, ''),
    YAML.replace(/Outputs:[^]*/, 'Outputs:\n'),
    YAML.replace(/Outputs:[^]*/, 'Outputs: # None yet.\nMetadata: {}\n'),
    YAML.replace(/Outputs:[^]*/, 'Outputs: {}\n'),
    JSON.stringify(json),
    JSON.stringify(json, undefined, '\t').replaceAll('\n', '\r\n'),
    JSON.stringify({ Resources: {} }, undefined, 2),
  ];

  test.each(layouts.map((text, index) => [index, text]))('any value survives in layout %i', (_, text) => {
    const values = fc.oneof(fc.string({ minLength: 1, unit: 'binary' }), fc.constantFrom('yes', '010', 'a\n\nb', '$&'));
    const holds = text.includes('Url') ? ['Url', 'VpcId'] : [];
    const property = fc.property(values, (value) => {
      const keepings = [keeping('restore', 'Ip', value), ...holds.map((key) => keeping('hold', key, value))];
      const patched = patchTemplate(text, keepings, 't');
      const { Outputs } = parseTemplate(patched, 't');
      for (const { key } of keepings)
        expect([Outputs![key]!.Value, Outputs![key]!.Condition]).toEqual([value, undefined]);
      expect(text.includes('\r') ? /[^\r]\n/.test(patched) : patched.includes('\r')).toBe(false);
      for (const comment of text.match(/# .*/g) ?? []) expect(patched).toContain(comment);
    });
    fc.assert(property, { seed: 1, numRuns: 15 });
  });

  test('refuses to change a value that an alias shares', () => {
    const text = 'Outputs:\n  A: &a\n    Value: x\n  B: *a\nResources: {}\n';
    expect(() => patchTemplate(text, [keeping('hold', 'A', 'y')], 't')).toThrow('Write them out without anchors');
  });

  test('refuses to pass 200 outputs', () => {
    const keepings = Array.from({ length: 199 }, (_, index) => keeping('restore', `K${index}`, 'v'));
    expect(() => patchTemplate(YAML, keepings, 't')).toThrow('more than 200 outputs');
  });
});
