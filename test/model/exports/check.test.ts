import { checkExports } from '../../../lib/model/exports/check';
import { parseTemplate } from '../../../lib/model/exports/template';
import type { DeployedStack } from '../../../lib/model/exports/types';

const stackId = 'arn:aws:cloudformation:eu-west-1:123456789012:stack/Etcd/1';
const BEFORE = `
Parameters:
  Port: { Type: Number, Default: 2379 }
  Zones: { Type: CommaDelimitedList }
  Secret: { Type: String, NoEcho: true }
  Image: { Type: 'AWS::SSM::Parameter::Value<String>', Default: /image }
Mappings:
  Ports: { eu-west-1: { Client: 2379 } }
Conditions:
  Always: !Equals [!Ref Port, '2379']
  Never: !Not [!Condition Always]
  Hidden: !Equals [!Ref Secret, x]
  Settled: !Or [!Condition Hidden, !Condition Always]
  Loop: !Not [!Condition Loop]
Resources:
  Subnet: { Type: 'AWS::EC2::Subnet', Properties: { CidrBlock: 10.0.0.0/24, AvailabilityZone: !Select [0, !GetAZs ''] } }
  Eni: { Type: 'AWS::EC2::NetworkInterface', Properties: { SubnetId: !Ref Subnet, Description: one } }
  Machine: { Type: 'AWS::EC2::Instance', Properties: { ImageId: !Ref Image } }
  Child: { Type: 'AWS::CloudFormation::Stack', Properties: { TemplateURL: 'https://b/${'a'.repeat(64)}.json' } }
Outputs:
`;
const ADDRESS = '!GetAtt Eni.PrimaryPrivateIpAddress';
const output = (value: string, rest = 'Export: { Name: Etcd-X }') => `  X: { Value: ${value}, ${rest} }`;

const loop = (items: string, value: string) =>
  `  Fn::ForEach::Items: [Item, ${items}, { 'Out&{Item}': { Value: ${value}, Export: { Name: !Sub 'Etcd-\${Item}' } } }]`;

interface Case {
  was?: string;
  edit?: [string, string];
  parameters?: Record<string, string>;
  stack?: Partial<DeployedStack>;
}

/** The export is deployed with the value 2379, whatever its definition. */
function check(outputs: string, { was = '2379', edit = ['', ''], parameters = {}, stack }: Case = {}) {
  const deployed: DeployedStack = {
    stackId,
    status: 'UPDATE_COMPLETE',
    template: parseTemplate(BEFORE + output(was), 'before'),
    parameters: new Map(Object.entries({ Port: '2379', Zones: '1, 2379', Secret: '****', Image: '/image' })),
    physicalIds: new Map(['Subnet', 'Eni', 'Machine', 'Child'].map((id) => [id, `${id}-1`])),
    imported: [{ name: 'Etcd-X', value: '2379', outputKey: 'X', importedBy: ['A'] }],
    regionExports: new Map([['Other', { name: 'Other', value: '2379', stackId: stackId.replace('Etcd', 'Net') }]]),
    ...stack,
  };
  const template = parseTemplate(BEFORE.replace(...edit) + outputs, 'after');
  return checkExports(deployed, template, new Map(Object.entries(parameters)));
}
const judged = (outputs: string, options?: Case) => check(outputs, options).exports[0];

test.each([
  '2379',
  '!Ref Port',
  "!Sub '${Port}'",
  "!Sub ['2${Rest}', { Rest: 379 }]",
  "!Join ['3', [2, !Ref 'AWS::NoValue', 79]]",
  '!Select [1, !Ref Zones]',
  "!Select [1, !Split [':', 'host:2379']]",
  "!FindInMap [Ports, !Ref 'AWS::Region', Client]",
  '!FindInMap [Ports, constructor, name, { DefaultValue: 2379 }]',
  '!If [Never, !Ref Missing, 2379]',
  '!If [Settled, 2379, 1]',
  '!ImportValue Other',
])('%s is the same value', (value) => {
  expect(judged(output(value))).toMatchObject({ verdict: 'safe' });
});

test.each<[string, Case, string]>([
  ['2380', {}, '2380'],
  ['!Ref Port', { was: '!Ref Port', parameters: { Port: '1' } }, '1'],
  ["!Sub '${AWS::Region}.${AWS::URLSuffix}/${!Port}'", {}, 'eu-west-1.amazonaws.com/${Port}'],
  ['!Ref Subnet', {}, 'Subnet-1'],
  ['!Base64 a', {}, 'YQ=='],
  ['2380', { was: '2380', stack: { status: 'UPDATE_IN_PROGRESS' } }, '2380'],
])('%s with %j is a change', (value, options, newValue) => {
  expect(judged(output(value), options)).toMatchObject({ verdict: 'changed', newValue });
});

test.each<[string, Case]>([
  ['{ Fn::GetAtt: [Eni, PrimaryPrivateIpAddress] }', { was: ADDRESS }],
  ["!Sub 'https://${Eni.PrimaryPrivateIpAddress}:${Port}'", { was: `!Join ['', ['https://', ${ADDRESS}, ':2379']]` }],
  [ADDRESS, { was: ADDRESS, edit: ['Description: one', 'Description: two'] }],
  ['!Ref Secret', { was: '!Ref Secret' }],
  ['!GetAtt Child.Outputs.X', { was: '!GetAtt Child.Outputs.X' }],
])('%s with %j is safe without its value being seen', (value, options) => {
  expect(judged(output(value), options)).toMatchObject({ verdict: 'safe' });
});

test.each<[string, Case, string]>([
  [ADDRESS, { edit: ['10.0.0.0/24', '10.0.1.0/24'] }, 'Subnet.CidrBlock changes'],
  [ADDRESS, { edit: ['Description: one', 'PrivateIpAddress: 10.0.0.9'] }, 'Eni.PrivateIpAddress changes'],
  [ADDRESS, { edit: ['Description: one', 'Fn::Transform: {}'] }, 'Eni uses Fn::Transform'],
  [ADDRESS, { edit: ['Eni: {', 'Eni: { Condition: Never,'] }, 'Eni is switched off'],
  [ADDRESS, { edit: ['NetworkInterface', 'Instance'] }, 'Eni changes type'],
  [ADDRESS, { was: '!GetAtt Eni.Id' }, 'defined differently'],
  [ADDRESS, { stack: { status: 'UPDATE_ROLLBACK_FAILED' } }, 'the stack is UPDATE_ROLLBACK_FAILED'],
  ['!GetAtt Eni.Other', { edit: ['Description: one', 'Description: two'] }, 'Eni.Description changes'],
  ['!Ref New', {}, 'New would be a new resource'],
  ['!Ref Machine', {}, 'Image is read from SSM'],
  ['!Ref Port', { edit: ['Default: 2379', 'Default: 1'] }, 'Port has a new default'],
  ['!Ref Extra', { edit: ['  Zones:', '  Extra: {}\n  Zones:'] }, 'Extra has no value'],
  ["'{{resolve:ssm:port}}'", {}, 'dynamic reference'],
  ["!Join ['', ['{{resol', 've:ssm:port}}']]", {}, 'dynamic reference'],
  ['!If [Hidden, 2379, 1]', {}, 'hidden value'],
  ['!If [Loop, 2379, 1]', {}, 'depends on itself'],
  ['!GetStackOutput { StackName: A, OutputName: B }', {}, 'it uses Fn::GetStackOutput'],
  ['!Join oops', {}, 'needs a list'],
  ['2379', { edit: ['Mappings:', 'Transform: Mine\nMappings:'] }, 'the macro "Mine"'],
])('%s with %j is unknown', (value, options, reason) => {
  const judgement = judged(output(value), { was: value, ...options });
  expect(judgement).toMatchObject({ verdict: 'unknown', reason: expect.stringContaining(reason) });
});

test.each([
  ['', 'removed'],
  [output('2379', 'Description: no export'), 'removed'],
  [output('2379', 'Export: { Name: Etcd-Y }'), 'removed'],
  [output('2379', 'Condition: Never, Export: { Name: Etcd-X }'), 'removed'],
  [output('2379', 'Condition: Hidden, Export: { Name: Etcd-X }'), 'unknown'],
  [output('2379', 'Export: { Name: !Ref Secret }'), 'unknown'],
  [loop('[W, X]', '2379'), 'safe'],
  [loop('[W, Y]', '2379'), 'removed'],
  [loop('[X]', '!Ref Item'), 'changed'],
  [loop("!Split [',', 'W,X']", '!Ref Port'), 'safe'],
  [loop('[!Ref Secret]', '2379'), 'unknown'],
  [`  Fn::ForEach::Outer: [Half, ['23'], {\n  ${loop('[X]', "!Sub '${Half}79'")} }]`, 'safe'],
  ["  Renamed: { Value: 2379, Export: { Name: !Sub '${AWS::StackName}-X' } }", 'safe'],
  [
    `${output('1', 'Condition: Never, Export: { Name: Etcd-X }')}\n  Y: { Value: 2379, Export: { Name: Etcd-X } }`,
    'safe',
  ],
])('with the outputs %j it is %s', (outputs, verdict) => {
  expect(judged(outputs)).toMatchObject({ verdict });
});

test.each<[[string, string], string]>([
  [['', ''], 'safe'],
  [['/aaaa', '/bbbb'], 'unknown'],
  [['  Child:', '  Renamed:'], 'removed'],
])("after the edit %j a nested stack's export is %s", (edit, verdict) => {
  const imported = [{ name: 'N', value: '1', importedBy: ['A'], nested: { stackName: 'C', logicalId: 'Child' } }];
  expect(judged('', { edit, stack: { imported } })).toMatchObject({ verdict });
});

test("another stack's name is taken", () => {
  expect(check(output('1', 'Export: { Name: Other }')).taken).toEqual([{ name: 'Other', exportedBy: 'Net' }]);
});

test.each([
  ['a macro', `Transform: Mine\nResources: {}\nOutputs:\n${output('2379')}`],
  ['a dynamic reference', `Resources: {}\nOutputs:\n${output("'{{resolve:ssm:port}}'")}`],
  [
    'a nested stack',
    `Resources: { Child: { Type: 'AWS::CloudFormation::Stack' } }\nOutputs:\n${output('!GetAtt Child.Outputs.X')}`,
  ],
])('a template with %s is safe while neither it nor a parameter changes', (_, text) => {
  const stack: DeployedStack = {
    ...{ stackId, status: 'UPDATE_COMPLETE', template: parseTemplate(text, 'before') },
    ...{ parameters: new Map([['Port', '1']]), physicalIds: new Map([['Child', 'child']]), regionExports: new Map() },
    imported: [{ name: 'Etcd-X', value: '2379', outputKey: 'X', importedBy: ['A'] }],
  };
  const verdict = (after: string, port: string) =>
    checkExports(stack, parseTemplate(after, 'after'), new Map([['Port', port]])).exports[0]!.verdict;

  expect([verdict(text, '1'), verdict(text, '2'), verdict(`Description: new\n${text}`, '1')]).toEqual([
    'safe',
    'unknown',
    'unknown',
  ]);
});

describe('what is written elsewhere than in the template', () => {
  const MACRO = 'Fn::Transform: { Name: Mine }';
  const INCLUDE = "Fn::Transform: { Name: 'AWS::Include', Parameters: { Location: 's3://b/k' } }";
  const DEFAULT = '!FindInMap [Ports, us-east-1, Client, { DefaultValue: 2379 }]';
  const OF_CHILD = '!GetAtt Child.Outputs.X';
  const before = (anchor: string, text: string): [string, string] => [anchor, `${text}${anchor}`];
  const under = (section: string, text: string): [string, string] => [`${section}:\n`, `${section}:\n  ${text}\n`];
  const application = (location: string): [string, string] => [
    '  Child:',
    `  Child: { Type: 'AWS::Serverless::Application', Properties: { Location: ${location} } }\n  Other:`,
  ];

  /** The verdicts when an edit is added, dropped, kept beside another change, and kept with no change. */
  function verdicts(value: string, edit: [string, string]): string {
    const plain = BEFORE.replace(/^.*Image.*\n/gm, '') + output(value);
    const edited = plain.replace(...edit);
    const pairs = [
      [plain, edited],
      [edited, plain],
      [edited, `Description: new${edited}`],
      [edited, edited],
    ] as const;
    const verdictOf = ([was, next]: readonly [string, string]) =>
      judged(output(value), {
        edit: [BEFORE, next.replace(output(value), '')],
        stack: { template: parseTemplate(was, 'before') },
      })!.verdict;
    return pairs.map(verdictOf).join(' ');
  }

  test.each<[string, [string, string], string]>([
    [ADDRESS, before('Mappings:', 'Transform: Mine\n'), 'unknown unknown unknown safe'],
    [ADDRESS, before('Mappings:', `${MACRO}\n`), 'unknown unknown unknown safe'],
    [ADDRESS, under('Resources', MACRO), 'unknown unknown unknown safe'],
    [ADDRESS, under('Outputs', MACRO), 'unknown unknown unknown safe'],
    [ADDRESS, under('Conditions', MACRO), 'unknown unknown unknown safe'],
    [ADDRESS, under('Resources', INCLUDE), 'safe safe safe safe'],
    [ADDRESS, before("Type: 'AWS::EC2::Subnet'", `${INCLUDE}, `), 'unknown unknown unknown safe'],
    ['2379', before('Mappings:', 'Transform: Mine\n'), 'unknown safe unknown safe'],
    ['2380', before('Mappings:', 'Transform: Mine\n'), 'unknown changed unknown safe'],
    [DEFAULT, under('Mappings', INCLUDE), 'safe safe safe safe'],
    [DEFAULT, before('eu-west-1: {', `${INCLUDE}, `), 'unknown safe unknown safe'],
    [DEFAULT.replace('Ports', 'More'), under('Mappings', INCLUDE), 'unknown safe unknown safe'],
    [DEFAULT.replace('Ports', 'More'), before('Mappings:', `${INCLUDE}\n`), 'unknown safe unknown safe'],
    [OF_CHILD, application('./child.yaml'), 'unknown unknown unknown safe'],
    [OF_CHILD, application('{ ApplicationId: a, SemanticVersion: 1.2.3 }'), 'unknown unknown safe safe'],
    [OF_CHILD, application(`'https://b/${'a'.repeat(32)}.template'`), 'unknown unknown safe safe'],
  ])('%s with %j is %s', (value, edit, expected) => {
    expect(verdicts(value, edit)).toBe(expected);
  });
});

describe('a scalar that is not quoted', () => {
  const deployedAs = (value: string, was: string): Case => ({
    was,
    stack: { imported: [{ name: 'Etcd-X', value, outputKey: 'X', importedBy: ['A'] }] },
  });

  test.each([
    ['yes', 'true'],
    ['Off', 'false'],
    ['012345670123', '1402433619'],
  ])('%s changes the same text in quotes to %s', (text, newValue) => {
    expect(judged(output(text), deployedAs(text, `'${text}'`))).toMatchObject({ verdict: 'changed', newValue });
  });

  test.each([
    ['1.10', '1.1'],
    ['1.10', '1.10'],
    ['012345678901', '12345678901'],
    ['012345678901', '012345678901'],
    ["!Join ['', [v, 1.0]]", 'v1'],
    ['1:30', '90'],
  ])('%s is not known to be %s, unless that is how it was deployed', (text, value) => {
    const reason = expect.stringMatching(/^CloudFormation may not read [\d.:]+ as it is written/);
    expect(judged(output(text), deployedAs(value, `'${value}'`))).toMatchObject({ verdict: 'unknown', reason });
    expect(judged(`${output(text)}\n  Y: { Value: new }`, deployedAs(value, text))).toMatchObject({ verdict: 'safe' });
  });

  test("as a mapping's key may be the one that is looked up, so the default is not taken", () => {
    const value = output("!FindInMap [Ports, 'true', Client, { DefaultValue: 2379 }]");
    const verdictWith = (key: string) => judged(value, { edit: ['eu-west-1: { Client: 2379', `${key}: { Client: 1`] });
    expect(['on', 'true', 'other'].map((key) => verdictWith(key)!.verdict)).toEqual(['unknown', 'changed', 'safe']);
  });

  test("as a condition's name settles nothing", () => {
    const switchedOff = output('2379', 'Condition: No, Export: { Name: Etcd-X }');
    expect(judged(switchedOff, { edit: ['Never:', 'No:'] })).toMatchObject({ verdict: 'unknown' });
  });

  test('as a default that stays is no new default', () => {
    const edit: [string, string] = ['Default: 2379', 'Default: 1.0'];
    const template = parseTemplate(BEFORE.replace(...edit) + output('2379'), 'before');
    expect(judged(output('!Ref Port'), { edit, stack: { template } })).toMatchObject({ verdict: 'safe' });
  });
});
