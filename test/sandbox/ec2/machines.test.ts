import { TestAccount } from '../support/test-account';
import { until } from '../until';

let account: TestAccount;
beforeEach(async () => (account = await TestAccount.start()));
afterEach(TestAccount.stopAll);

const base = {
  Subnet: { Type: 'AWS::EC2::Subnet', Properties: { AvailabilityZone: 'us-east-1a' } },
  Role: { Type: 'AWS::IAM::Role', Properties: { RoleName: 'node' } },
  Profile: { Type: 'AWS::IAM::InstanceProfile', Properties: { Roles: [{ Ref: 'Role' }] } },
  Volume: { Type: 'AWS::EC2::Volume', Properties: { AvailabilityZone: 'us-east-1a', Size: 1 } },
  FarVolume: { Type: 'AWS::EC2::Volume', Properties: { AvailabilityZone: 'us-east-1b', Size: 1 } },
  Interface: { Type: 'AWS::EC2::NetworkInterface', Properties: { SubnetId: { Ref: 'Subnet' } } },
};

/** A chain of groups G0, G1 and so on, each with its own launch template. */
function groups(count: number, userData: string, { rolling = {}, tag = 'a' } = {}): object {
  const resources: Record<string, object> = { ...base };
  for (let index = 0; index < count; index++) {
    const launch = { ImageId: 'ami-1', InstanceType: 't3.small', IamInstanceProfile: { Name: { Ref: 'Profile' } } };
    const LaunchTemplateData = { ...launch, UserData: { 'Fn::Base64': userData } };
    resources[`L${index}`] = { Type: 'AWS::EC2::LaunchTemplate', Properties: { LaunchTemplateData } };
    resources[`G${index}`] = {
      Type: 'AWS::AutoScaling::AutoScalingGroup',
      DependsOn: index > 0 ? [`G${index - 1}`] : ['Volume', 'Interface'],
      UpdatePolicy: { AutoScalingRollingUpdate: { WaitOnResourceSignals: true, PauseTime: 'PT1H', ...rolling } },
      Properties: {
        MinSize: '1',
        MaxSize: '1',
        VPCZoneIdentifier: [{ Ref: 'Subnet' }],
        Tags: [{ Key: 'tag', Value: tag, PropagateAtLaunch: true }],
        LaunchTemplate: {
          LaunchTemplateId: { Ref: `L${index}` },
          Version: { 'Fn::GetAtt': [`L${index}`, 'LatestVersionNumber'] },
        },
      },
    };
  }
  return resources;
}

async function signalFrom(index: number, status?: 'FAILURE'): Promise<void> {
  const { groupLogicalId, instanceId } = await account.instance(index);
  await account.signal(groupLogicalId!, instanceId, status);
}

describe('rolling updates', () => {
  test('a roll waits for the new instance, and a change of tags rolls nothing', async () => {
    await account.deploy(groups(1, 'one'));
    expect(await account.deploy(groups(1, 'one', { tag: 'b' }))).toBe('UPDATE_COMPLETE');
    await account.begin(groups(1, 'two'));
    await account.instance(1);
    await account.signal('G0', account.instances()[0]!.instanceId);
    expect(account.stack().status).toBe('UPDATE_IN_PROGRESS');
    await signalFrom(1);
    expect(await account.settled()).toBe('UPDATE_COMPLETE');
    expect(account.instances().map(({ userData }) => userData)).toEqual(['one', 'two']);
  });

  test.each([
    [{}, ['G0 1', 'G1 1']],
    [{ launchTemplateRollback: 'new-version' }, ['G0 3', 'G1 3', 'G2 3']],
    [{ launchTemplateRollback: 'new-version', rollbackOrder: 'reverse' }, ['G2 3', 'G1 3', 'G0 3']],
  ] as const)('with the readings %j, a failure of the second group rolls back %j', async (readings, expected) => {
    account = await TestAccount.start(readings);
    await account.deploy(groups(3, 'one'));
    await account.begin(groups(3, 'two'));
    await signalFrom(3);
    await signalFrom(4, 'FAILURE');
    for (const index of expected.keys()) await signalFrom(5 + index);
    expect(await account.settled()).toBe('UPDATE_ROLLBACK_COMPLETE');
    const rolledBack = account.instances().slice(5);
    expect(rolledBack.map((one) => `${one.groupLogicalId} ${one.tags['aws:ec2launchtemplate:version']}`)).toEqual(
      expected,
    );
    expect(rolledBack.every(({ userData }) => userData === 'one')).toBe(true);
  });

  test('if it is read afresh, the version that failed comes back with an unrelated update', async () => {
    account = await TestAccount.start({ launchTemplateRollback: 'read-afresh' });
    await account.deploy(groups(1, 'one'));
    await account.begin(groups(1, 'two'));
    await signalFrom(1, 'FAILURE');
    await signalFrom(2);
    await account.settled();

    await account.begin(groups(1, 'one', { tag: 'b' }));
    await signalFrom(3);

    expect(account.instances().map(({ userData }) => userData)).toEqual(['one', 'two', 'one', 'two']);
  });

  test('a missed signal fails the rollback too, which can then be continued', async () => {
    await account.deploy(groups(1, 'one'));
    await account.begin(groups(1, 'two'));
    for (const waits of [1, 2]) {
      await until('the wait', () => account.events().filter((event) => event.includes('Waiting on')).length === waits);
      await account.cloud.clock.advance(3_600_000);
    }
    expect(await account.settled()).toBe('UPDATE_ROLLBACK_FAILED');
    await account.cfn.continueUpdateRollback({ StackName: 'S', ResourcesToSkip: ['G0'] });
    expect(await account.settled()).toBe('UPDATE_ROLLBACK_COMPLETE');
  });

  test.each([
    ['User data is limited', groups(1, 'x'.repeat(16_385))],
    ['PauseTime must be at most', groups(1, '', { rolling: { PauseTime: 'PT61M' } })],
    ['MinInstancesInService must be less', groups(1, '', { rolling: { MinInstancesInService: 1 } })],
  ])('%s', async (reason, resources) => {
    expect(await account.deploy(resources)).toBe('ROLLBACK_COMPLETE');
    expect(account.events().join('\n')).toContain(reason);
  });
});

describe('instances', () => {
  const attachVolume = (InstanceId: string, logicalId = 'Volume') =>
    account.ec2.attachVolume({ InstanceId, VolumeId: account.physicalId(logicalId), Device: '/dev/sdf' });
  const attachInterface = (InstanceId: string) =>
    account.ec2.attachNetworkInterface({
      InstanceId,
      NetworkInterfaceId: account.physicalId('Interface'),
      DeviceIndex: 1,
    });

  test('a replacement starts while the old instance still holds its attachments', async () => {
    await account.deploy(groups(1, 'one'));
    const old = await account.instance(0);
    await expect(attachVolume(old.instanceId, 'FarVolume')).rejects.toHaveProperty(
      'name',
      'InvalidVolume.ZoneMismatch',
    );
    await attachVolume(old.instanceId);
    await attachInterface(old.instanceId);
    let finishShutDown!: () => void;
    const shutDown = new Promise<void>((resolve) => (finishShutDown = resolve));
    old.machine!.shutDown = () => shutDown;

    await account.ec2.terminateInstances({ InstanceIds: [old.instanceId] });
    const { instanceId } = await account.instance(1);
    const refusals = await Promise.allSettled([attachVolume(instanceId), attachInterface(instanceId)]);
    finishShutDown();
    expect(refusals).toMatchObject([
      { reason: { name: 'VolumeInUse' } },
      { reason: { name: 'InvalidNetworkInterface.InUse' } },
    ]);

    await until('the volume to be free', () => attachVolume(instanceId));
    const { Volumes } = await account.ec2.describeVolumes({ VolumeIds: [account.physicalId('Volume')] });
    expect(Volumes).toMatchObject([{ State: 'in-use', Attachments: [{ InstanceId: instanceId }] }]);
    expect(await account.destroy()).toBe('DELETE_COMPLETE');
  });

  test('a volume whose detachment is delayed outlasts its instance, and the interface does not', async () => {
    await account.deploy(groups(1, 'one'));
    const old = await account.instance(0);
    await Promise.all([attachVolume(old.instanceId), attachInterface(old.instanceId)]);
    const release = account.cloud.compute.delayDetachment(account.physicalId('Volume'));

    await account.cloud.compute.terminate(old);

    const { instanceId } = await account.instance(1);
    await attachInterface(instanceId);
    await expect(attachVolume(instanceId)).rejects.toHaveProperty('name', 'VolumeInUse');
    const { Volumes } = await account.ec2.describeVolumes({ VolumeIds: [account.physicalId('Volume')] });
    expect(Volumes).toMatchObject([{ Attachments: [{ InstanceId: old.instanceId, State: 'detaching' }] }]);
    release();
    await attachVolume(instanceId);
  });

  test('metadata needs a token, and its credentials are known as the role', async () => {
    await account.deploy(groups(1, 'one'));
    const root = `${(await account.instance(0)).metadata!.url}/latest`;
    const url = `${root}/meta-data/iam/security-credentials/node`;
    expect((await fetch(url)).status).toBe(401);
    const token = await fetch(`${root}/api/token`, {
      method: 'PUT',
      headers: { 'x-aws-ec2-metadata-token-ttl-seconds': '60' },
    });
    const keys = await (await fetch(url, { headers: { 'x-aws-ec2-metadata-token': await token.text() } })).json();
    expect(account.cloud.principals.find(keys.AccessKeyId)).toBe('node');
  });

  test('a request can be made to fail, and is logged either way', async () => {
    const end = account.cloud.front.failRequests(({ service }) => service === 'ec2', {
      status: 503,
      code: 'Unavailable',
    });
    await expect(account.ec2.describeVolumes({})).rejects.toHaveProperty('name', 'Unavailable');
    end();
    await account.ec2.describeVolumes({});
    const call = { principal: 'operator', action: 'DescribeVolumes' };
    expect(account.cloud.front.calls).toMatchObject([call, call]);
  });
});
