import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { KEPT_DESCRIPTION, type Keeping } from '../../../lib/model/exports/keep';
import { patchTemplate } from '../../../lib/model/exports/patch';
import { parseTemplate } from '../../../lib/model/exports/template';
import { unquotedIn } from '../../../lib/model/exports/types';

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

  const valueOf = (text: string) =>
    parseTemplate(`Resources: {}\nOutputs:\n  A:\n    Value: ${text}\n`, 't').Outputs!.A!.Value;

  test.each<[string, unknown]>([
    ['[yes, On, TRUE, no, OFF, False]', [true, true, true, false, false, false]],
    ['[0755, 012345670123, 123456789012, 0, -7, 0.25]', [493, 1402433619, 123456789012, 0, -7, 0.25]],
    ['[~, null]', [null, null]],
    ['[!!str 010, "yes", !!int "010", !!bool "on"]', ['010', 'yes', 8, true]],
    ['[!Ref No, !Sub 1.10, !GetAtt [A, 010]]', [{ Ref: 'No' }, { 'Fn::Sub': '1.10' }, { 'Fn::GetAtt': ['A', 8] }]],
    ['[!!binary aGk=, !!float 1]', [{ 'Fn::!!binary': 'aGk=' }, { 'Fn::!!float': '1' }]],
    [
      '[&a { x: on, y: 1 }, { y: 2, <<: [*a, { x: 3, z: 4 }] }]',
      [
        { x: true, y: 1 },
        { x: true, y: 2, z: 4 },
      ],
    ],
    [`[&a no${', *a'.repeat(500)}]`, Array(501).fill(false)],
    ['>-\n      yes', 'yes'],
  ])('reads the values of row %#', (text, value) => {
    expect(valueOf(text)).toEqual(value);
  });

  test.each('N y yEs 2010-09-09 2001-12-14T21:59:43Z 1.2.3 10.0.0.10 0o17 80:80 ='.split(' '))('%s is text', (text) => {
    expect(valueOf(text)).toBe(text);
  });

  const IN_DOUBT =
    '1.10 1.0 08 012345678901 1e3 1:30 0x1F 0b11 1_000 +1 .5 .inf 0.0001 12345678.5 9007199254740993 a\u2028b';
  test.each(IN_DOUBT.split(' '))('%j is kept by its spelling', (text) => {
    expect(unquotedIn(valueOf(text))).toBe(text);
  });

  test('so is such a number in JSON, and not one in a string', () => {
    const { Mappings } = parseTemplate(
      '\ufeff{"Resources": {}, "Mappings": {"a\\"1.0": "2.0", "b": -3, "c": 1.10}}',
      't',
    );
    expect([Mappings, unquotedIn(Mappings)]).toEqual([expect.objectContaining({ 'a"1.0': '2.0', b: -3 }), '1.10']);
  });

  test.each<[string, unknown]>([
    ["!Join ['', [\n      a, # ]\n    'b]'\n  ]]", { 'Fn::Join': ['', ['a', 'b]']] }],
    ['"one\ntwo\n\n three"', 'one two\nthree'],
    ['\n    - |\n      [ "\n      x\n    - k: [{\n    a: b }]', ['[ "\nx\n', { k: [{ a: 'b' }] }]],
  ])('brackets and quotes need no indentation in %j', (text, value) => {
    expect(valueOf(text)).toEqual(value);
  });

  test.each([`\ufeff${YAML}`, YAML.replaceAll('\n', '\r'), `%YAML 1.1\n---\n${YAML}`])(
    'a byte order mark, line ends and a directive change nothing (%#)',
    (text) => expect(parseTemplate(text, 't')).toEqual(parseTemplate(YAML, 't')),
  );

  const multiplying = Array.from({ length: 30 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]\n`).join('');

  test.each([
    ['Resources: {}\nOutputs: {}\nOutputs: {}', 't has Outputs twice'],
    ['{"Resources": {"Resources": {}}, "Outputs": {}, "Outputs": {}}', 't has Outputs twice'],
    ['Resources: [a,\nb', 't is not valid YAML'],
    [`Resources: &a0 { a: b }\n${multiplying}`, 'Excessive alias count'],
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
    `${YAML}    Description: !Join ['', [
      a
    ]]
`,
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
    const values = fc.oneof(
      fc.string({ minLength: 1, unit: 'binary' }),
      fc.constantFrom('yes', '010', 'a\n\nb', '$&', 'a\x85\u2028b'),
    );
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

  test('a byte order mark and lone carriage returns stay', () => {
    const respell = (text: string) => `\ufeff${text.replaceAll('\n', '\r')}`;
    const [text, keepings] = ['Resources: {}\n', [keeping('restore', 'Ip', '10.0.0.10')]];
    expect(patchTemplate(respell(text), keepings, 't')).toBe(respell(patchTemplate(text, keepings, 't')));
  });

  test('refuses to write out again a scalar whose value is in doubt', () => {
    const text = 'Resources: {}\nOutputs:\n  A: { Condition: C, Description: 1.10, Value: x }\n';
    expect(() => patchTemplate(text, [keeping('hold', 'A', 'y')], 't')).toThrow('A of t until 1.10 is quoted');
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
