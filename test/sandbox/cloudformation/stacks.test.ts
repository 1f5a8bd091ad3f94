import { failing, TestAccount, topic, waitCondition } from '../support/test-account';

let account: TestAccount;
beforeEach(async () => (account = await TestAccount.start()));
afterEach(TestAccount.stopAll);

const topics = () => account.cloud.resourcesOfType('AWS::SNS::Topic').map(({ attributes }) => attributes.TopicName);

describe('templates', () => {
  test('parameters, conditions, mappings and functions are evaluated', async () => {
    const values = {
      Sub: { 'Fn::Sub': ['${T.TopicName}/${AWS::Region}/${own}/${!kept}', { own: { Ref: 'Word' } }] },
      Zone: { 'Fn::Select': [1, { 'Fn::GetAZs': '' }] },
      Joined: { 'Fn::Join': ['+', ['a', { Ref: 'AWS::NoValue' }, { 'Fn::FindInMap': ['M', 'x', 'y'] }]] },
      Chosen: { 'Fn::If': ['Never', { Ref: 'Absent' }, { 'Fn::Base64': 'no' }] },
    };
    await account.deploy(
      { T: topic({ TopicName: 't' }), Absent: topic({}, { Condition: 'Never' }) },
      {
        Parameters: { Word: { Type: 'String', Default: 'w' } },
        Conditions: { Never: { 'Fn::Not': [{ 'Fn::Equals': [{ Ref: 'Word' }, 'w'] }] } },
        Mappings: { M: { x: { y: 'z' } } },
        Outputs: Object.fromEntries(Object.entries(values).map(([key, Value]) => [key, { Value }])),
      },
    );
    expect(account.stack().outputs).toEqual({
      Sub: 't/us-east-1/w/${kept}',
      Zone: 'us-east-1b',
      Joined: 'a+z',
      Chosen: 'bm8=',
    });
    expect(topics()).toEqual(['t']);
  });

  test('an SSM parameter is looked up again on each update', async () => {
    const Default = '/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-arm64';
    const sections = { Parameters: { Image: { Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>', Default } } };
    const resources = { T: topic({ TopicName: { Ref: 'Image' } }) };
    await account.deploy(resources, sections);
    await expect(account.deploy(resources, sections)).rejects.toThrow('No updates are to be performed.');
    account.cloud.parameters.builtIn.set(Default, 'ami-new');
    await account.deploy(resources, sections);
    expect(topics()).toEqual(['ami-new']);
  });

  test.each([
    ['Circular dependency', { A: topic({}, { DependsOn: 'B' }), B: topic({ DisplayName: { Ref: 'A' } }) }],
    ['Unresolved resource dependencies [B]', { A: topic({}, { DependsOn: 'B' }) }],
    ['maximum allowed, 500', Object.fromEntries(Array.from({ length: 501 }, (_, index) => [`T${index}`, topic()]))],
  ])('refuses: %s', async (message, resources) => {
    await expect(account.begin(resources)).rejects.toThrow(message);
  });

  test.each([
    ['the resource type AWS::SQS::Queue', { Type: 'AWS::SQS::Queue' }],
    ['Subscription of AWS::SNS::Topic', topic({ Subscription: [] })],
    ['the intrinsic function Fn::Cidr', topic({ DisplayName: { 'Fn::Cidr': [] } })],
  ])('fails loudly, and again at the end, on %s', async (what, resource) => {
    await expect(account.begin({ A: resource })).rejects.toThrow(what);
    await expect(TestAccount.stopAll()).rejects.toThrow(what);
  });
});

describe('operations', () => {
  test('a resource waits for its dependencies, and for nothing else', async () => {
    await account.begin({
      Wait: waitCondition(),
      After: topic({ TopicName: 'after' }, { DependsOn: 'Wait' }),
      Free: topic({ TopicName: 'free' }),
    });
    expect(topics()).toEqual(['free']);
    await account.signal('Wait', 'go');
    expect(await account.settled()).toBe('CREATE_COMPLETE');
    await account.destroy();
    expect(account.events().indexOf('After DELETE_COMPLETE')).toBeLessThan(
      account.events().indexOf('Wait DELETE_IN_PROGRESS'),
    );
  });

  test('a change set shows replacement, and an empty one cannot be executed', async () => {
    await account.deploy({ T: topic({ TopicName: 'a' }) });
    const preview = async (TopicName: string) => {
      const names = { StackName: 'S', ChangeSetName: TopicName };
      await account.cfn.createChangeSet({
        ...names,
        TemplateBody: JSON.stringify({ Resources: { T: topic({ TopicName }) } }),
      });
      return account.cfn.describeChangeSet(names);
    };
    expect(await preview('a')).toMatchObject({ Status: 'FAILED', ExecutionStatus: 'UNAVAILABLE' });
    expect((await preview('b')).Changes).toMatchObject([{ ResourceChange: { Action: 'Modify', Replacement: 'True' } }]);
  });

  test('what is replaced or dropped lasts until cleanup', async () => {
    await account.deploy({ T: topic({ TopicName: 'old' }), Dropped: topic({ TopicName: 'dropped' }) });
    await account.begin({ T: topic({ TopicName: 'new' }), Wait: waitCondition({ DependsOn: 'T' }) });
    expect(topics()).toEqual(['old', 'dropped', 'new']);
    await expect(account.destroy()).rejects.toThrow('cannot be deleted while in status UPDATE_IN_PROGRESS');
    await account.signal('Wait', 'go');
    expect(await account.settled()).toBe('UPDATE_COMPLETE');
    expect(topics()).toEqual(['new']);
  });

  test('a failure cancels what is in progress, and the rollback restores what was replaced', async () => {
    await account.deploy({ T: topic({ TopicName: 'old' }) });
    const status = await account.deploy({
      T: topic({ TopicName: 'new' }),
      Wait: waitCondition(),
      Bad: failing({ DependsOn: 'T' }),
    });
    expect(status).toBe('UPDATE_ROLLBACK_COMPLETE');
    expect(account.events()).toContain('Wait CREATE_FAILED Resource creation cancelled');
    expect(topics()).toEqual(['old']);
    expect(account.stack().resources).toMatchObject([{ logicalId: 'T', physicalId: expect.stringMatching(/:old$/) }]);
  });

  test('an update can be cancelled', async () => {
    await account.deploy({ T: topic() });
    await account.begin({ T: topic(), Wait: waitCondition() });
    await account.cfn.cancelUpdateStack({ StackName: 'S' });
    expect(await account.settled()).toBe('UPDATE_ROLLBACK_COMPLETE');
  });

  test('RetainExceptOnCreate retains only what a successful operation made', async () => {
    const retained = (suffix: string) => ({
      A: topic({ TopicName: `retain${suffix}` }, { DeletionPolicy: 'Retain' }),
      B: topic({ TopicName: `except${suffix}` }, { DeletionPolicy: 'RetainExceptOnCreate' }),
    });
    expect(await account.deploy({ ...retained('1'), Bad: failing({ DependsOn: ['A', 'B'] }) })).toBe(
      'ROLLBACK_COMPLETE',
    );
    await account.destroy();
    await account.deploy(retained('2'));
    expect(await account.destroy()).toBe('DELETE_COMPLETE');
    expect(topics()).toEqual(['retain1', 'retain2', 'except2']);
  });
});

describe('signals', () => {
  test('a wait times out on the clock', async () => {
    await account.begin({ Wait: waitCondition({}, 'PT12H') });
    await account.cloud.clock.advance(11.9 * 3_600_000);
    expect(account.stack().status).toBe('CREATE_IN_PROGRESS');
    await account.cloud.clock.advance(0.1 * 3_600_000);
    expect(await account.settled()).toBe('ROLLBACK_COMPLETE');
  });

  test('a wait of more than 12 hours fails', async () => {
    expect(await account.deploy({ Wait: waitCondition({}, 'PT12H1S') })).toBe('ROLLBACK_COMPLETE');
  });

  test('refusals', async () => {
    await account.begin({ Wait: waitCondition({ CreationPolicy: { ResourceSignal: { Count: 2 } } }) });
    await account.signal('Wait', 'one');
    await expect(account.signal('Wait', 'one')).rejects.toThrow('for resource Wait already exists');
    await expect(account.signal('Wait', 'x'.repeat(65))).rejects.toThrow('uniqueId');
    await account.signal('Wait', 'one', 'FAILURE');
    await account.settled();
    expect(account.events()).toContain('Wait CREATE_FAILED Received FAILURE signal with UniqueId one');
    await expect(account.signal('Wait', 'two')).rejects.toThrow('is in ROLLBACK_COMPLETE state and cannot be signaled');
  });

  test.each([
    ['refused', false, 'CREATE_IN_PROGRESS'],
    ['lost', true, 'CREATE_IN_PROGRESS'],
    ['kept', true, 'CREATE_COMPLETE'],
  ] as const)('an early signal is %s', async (earlySignals, accepted, status) => {
    account = await TestAccount.start({ earlySignals });
    await account.begin({ First: waitCondition(), Second: waitCondition({ DependsOn: 'First' }) });
    const [early] = await Promise.allSettled([account.signal('Second', 'early')]);
    await account.signal('First', 'go');
    expect([early.status === 'fulfilled', account.stack().status]).toEqual([accepted, status]);
  });
});

describe('exports', () => {
  const exporting = (Value: string) => ({ Outputs: { O: { Value, Export: { Name: 'x' } } } });
  const importer = { T: topic({ DisplayName: { 'Fn::ImportValue': 'x' } }) };

  test('an import locks the name, the value and the stack', async () => {
    await account.deploy({ T: topic() }, exporting('1'));
    await expect(account.cfn.listImports({ ExportName: 'x' })).rejects.toThrow('is not imported by any stack');
    await account.deploy(importer, {}, 'User');
    expect((await account.cfn.listImports({ ExportName: 'x' })).Imports).toEqual(['User']);

    expect(await account.deploy({ T: topic(), Early: topic() })).toBe('UPDATE_ROLLBACK_COMPLETE');
    expect(account.events()).toContain(
      'S UPDATE_ROLLBACK_IN_PROGRESS Export x cannot be deleted as it is in use by User',
    );
    expect(account.events()).not.toContain('Early CREATE_IN_PROGRESS');

    expect(await account.deploy({ T: topic(), Late: topic() }, exporting('2'))).toBe('UPDATE_ROLLBACK_COMPLETE');
    expect(account.events()).toContain(
      'S UPDATE_ROLLBACK_IN_PROGRESS Export x cannot be updated as it is in use by User',
    );
    expect(account.events()).toContain('Late CREATE_COMPLETE');

    expect(await account.destroy()).toBe('UPDATE_ROLLBACK_COMPLETE');
    await account.destroy('User');
    expect(await account.destroy()).toBe('DELETE_COMPLETE');
  });

  test('a missing export, a long value and a taken name each fail the stack', async () => {
    expect(await account.deploy(importer, {}, 'Missing')).toBe('ROLLBACK_COMPLETE');
    expect(await account.deploy({ T: topic() }, exporting('v'.repeat(1025)), 'Long')).toBe('ROLLBACK_COMPLETE');
    expect(await account.deploy({ T: topic() }, exporting('v'.repeat(1024)))).toBe('CREATE_COMPLETE');
    expect(await account.deploy({ T: topic() }, exporting('v'), 'Taken')).toBe('ROLLBACK_COMPLETE');
  });

  test('they are listed a hundred at a time', async () => {
    const outputs = Array.from({ length: 101 }, (_, index) => [
      `O${index}`,
      { Value: 'v', Export: { Name: `x${index}` } },
    ]);
    await account.deploy({ T: topic() }, { Outputs: Object.fromEntries(outputs) });
    const { NextToken } = await account.cfn.listExports({});
    expect(await account.cfn.listExports({ NextToken })).toMatchObject({ Exports: [{ Name: 'x100' }] });
  });
});
