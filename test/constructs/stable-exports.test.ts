import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, Aws, CfnCondition, CfnOutput, CfnParameter, Fn, Stack, type StackProps } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { CfnTopic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { StableExports } from '../../lib';
import type { RecordedExport } from '../../lib/model/exports/file';

const directory = mkdtempSync(join(tmpdir(), 'stable-exports-'));
afterAll(() => rmSync(directory, { recursive: true }));

const STACK_ID = 'arn:aws:cloudformation:us-east-1:123456789012:stack/Etcd/1';
const HERE = expect.stringMatching(/^CdkEtcdKeptExportsIn123456789012useast1/);
const outputsOf = (stack: Stack) => Template.fromStack(stack).toJSON().Outputs;

function newStack(props?: StackProps): Stack {
  const stack = new Stack(new App({ outdir: mkdtempSync(join(directory, 'out-')) }), 'Etcd', props);
  new CfnTopic(stack, 'Topic');
  return stack;
}

function withFile(stack: Stack, recorded: Record<string, Partial<RecordedExport>>): StableExports {
  const file = join(directory, 'exports.json');
  const stacks = Object.entries(recorded).map(([stackId, fields]) => ({
    stackId,
    exports: [{ name: 'Etcd-Arn', value: 'old', outputKey: 'Arn', importedBy: ['A', 'B'], ...fields }],
  }));
  writeFileSync(file, JSON.stringify({ format: 1, stacks }));
  return new StableExports(stack, 'Exports', { file });
}

describe('names', () => {
  test('do not depend on where the construct is', () => {
    const stack = newStack();
    const exports = new StableExports(new Construct(stack, 'Anywhere'), 'AnyName');
    exports.addExport('Vpc-Id', 'vpc-1', { description: 'The network' });
    exports.addOutput('Members', '3');
    exports.retire('Ip', '10.0.0.1', { exportName: 'Old:Ip', outputKey: 'OldIp' });
    expect(outputsOf(stack)).toEqual({
      VpcId: { Description: 'The network', Value: 'vpc-1', Export: { Name: 'Etcd-Vpc-Id' } },
      Members: { Value: '3' },
      OldIp: { Value: '10.0.0.1', Export: { Name: 'Old:Ip' } },
    });
    Annotations.fromStack(stack).hasWarning('*', Match.stringLikeRegexp("Ip is retired, and kept at '10.0.0.1'"));
  });

  test('a consumer reads them either way, and is deployed later', () => {
    const stack = newStack();
    const exports = new StableExports(stack, 'Exports', { prefix: 'prod' });
    exports.addExport('Name', 'n');
    const consumer = new Stack(stack.node.root, 'Consumer');
    expect(consumer.resolve([exports.importValue(consumer, 'Name'), exports.outputValue(consumer, 'Name')])).toEqual([
      { 'Fn::ImportValue': 'prod-Name' },
      { 'Fn::GetStackOutput': { StackName: 'Etcd', OutputName: 'Name' } },
    ]);
    expect(consumer.dependencies.map(({ stackName }) => stackName)).toEqual(['Etcd']);
  });

  test.each<[(exports: StableExports) => unknown, string]>([
    [(e) => e.addExport('a_b', 'v'), "Etcd/Exports: the export name is 'Etcd-a_b'. Give 1 to 255"],
    [(e) => e.addExport('Big', 'v'.repeat(1025)), 'An export holds 1 to 1024 characters'],
    [(e) => e.addExport('Blank', ' '), "the value of Blank is ' '"],
    [(e) => e.addExport(Aws.REGION, 'v'), 'name is a token'],
    [(e) => e.addExport('A', 'v'), "name is 'A'. It has been added already"],
    [(e) => e.addOutput('A-', 'v'), "outputKey is 'A'. Etcd/Exports uses it already"],
    [(e) => new StableExports(e, 'More').addExport('B', 'v', { exportName: 'Etcd-A' }), "exportName is 'Etcd-A'"],
    [(e) => e.retire('B', Aws.REGION), 'lastValue is a token'],
    [(e) => e.importValue(e, 'A'), 'It is in the same stack'],
    [(e) => e.importValue(e, 'B'), "name is 'B'. Give one that has been added: A."],
    [(e) => new StableExports(e, 'More', { file: 'typo.json' }), "file is 'typo.json'. There is no"],
  ])('refuses mistake %#', (mistake, message) => {
    const exports = new StableExports(newStack(), 'Exports');
    exports.addExport('A', 'v');
    expect(() => mistake(exports)).toThrow(message);
  });
});

describe('the exports file', () => {
  const definition = { Value: { Ref: 'Topic' } };

  test('restores an export, with a warning, in the deployment that had it', () => {
    const stack = newStack();
    withFile(stack, { [STACK_ID]: {} }).addOutput('Arn', 'has the old key');
    expect(outputsOf(stack).ArnKept1).toMatchObject({ Value: 'old', Export: { Name: 'Etcd-Arn' }, Condition: HERE });
    Template.fromStack(stack).hasCondition('*', { 'Fn::Equals': [{ Ref: 'AWS::StackId' }, STACK_ID] });
    Annotations.fromStack(stack).hasWarning('*', Match.stringLikeRegexp("Etcd-Arn .* kept at 'old' for A, B"));
  });

  test.each<[string, Partial<RecordedExport>, boolean]>([
    ['is defined as before', { definition }, false],
    ['is defined anew', { definition: { Value: { Ref: 'Renamed' } } }, true],
    ['is pinned', { definition, pinned: true }, true],
  ])('an export that %s (%j) is held: %s', (_, recorded, held) => {
    const stack = newStack();
    withFile(stack, { [STACK_ID]: recorded }).addExport('Arn', Fn.ref('Topic'));
    expect(outputsOf(stack).Arn.Value).toEqual(held ? { 'Fn::If': [HERE, 'old', definition.Value] } : definition.Value);
    expect(Annotations.fromStack(stack).findWarning('*', Match.stringLikeRegexp('held'))).toHaveLength(Number(held));
  });

  test('an automatic export that is still used is not doubled', () => {
    const stack = newStack();
    const topic = stack.node.findChild('Topic') as CfnTopic;
    const reference = newStack();
    reference.exportValue((reference.node.findChild('Topic') as CfnTopic).ref);
    const automatic = outputsOf(reference);
    const [{ Export }] = Object.values<any>(automatic);
    withFile(stack, { [STACK_ID]: { name: Export.Name, definition } });
    new CfnTopic(new Stack(stack.node.root, 'Consumer'), 'User', { displayName: topic.ref });
    expect(outputsOf(stack)).toEqual(automatic);
  });

  test.each<[string, (stack: Stack) => string]>([
    ['the stack name', () => `${Aws.STACK_NAME}-Arn`],
    ['a parameter', (stack) => new CfnParameter(stack, 'Name').valueAsString],
  ])('a name made from %s is recognised', (_, exportName) => {
    const stack = newStack();
    withFile(stack, { [STACK_ID]: {} });
    new CfnOutput(stack, 'Arn', { value: 'old', exportName: exportName(stack) });
    expect(Object.keys(outputsOf(stack))).toEqual(['Arn']);
  });

  test('a new condition cannot switch an export off', () => {
    const stack = newStack();
    withFile(stack, { [STACK_ID]: { definition: { Value: 'old' } } });
    const condition = new CfnCondition(stack, 'Never', { expression: Fn.conditionEquals(Aws.REGION, 'b') });
    new CfnOutput(stack, 'Arn', { value: 'old', exportName: 'Etcd-Arn', condition });
    expect(Template.fromStack(stack).toJSON().Conditions[outputsOf(stack).Arn.Condition]).toEqual({
      'Fn::Or': [{ Condition: 'Never' }, { Condition: HERE }],
    });
  });

  test('each Region gets its own value, and other stacks none', () => {
    const recorded = {
      [STACK_ID.replace('us-east-1', 'eu-west-1')]: { value: 'west' },
      [STACK_ID]: { value: 'east' },
      [STACK_ID.replace('Etcd', 'Other')]: { name: 'Other-Arn' },
    };
    const [anywhere, west] = [newStack(), newStack({ env: { region: 'eu-west-1' } })];
    [anywhere, west].forEach((stack) => withFile(stack, recorded));
    expect(outputsOf(anywhere)).toEqual({
      Arn: expect.objectContaining({ Value: { 'Fn::If': [HERE, 'east', 'west'] } }),
    });
    expect(outputsOf(west)).toEqual({ Arn: expect.objectContaining({ Value: 'west' }) });
  });

  test('a damaged file stops synthesis', () => {
    const stack = newStack();
    withFile(stack, { [STACK_ID]: { value: '' } });
    expect(() => outputsOf(stack)).toThrow('stacks[0].exports[0].value');
  });
});
