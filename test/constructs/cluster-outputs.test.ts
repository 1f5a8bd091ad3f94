import { App, Stack, Tags } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { InstanceType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, EtcdVersion, type EtcdClusterProps } from '../../lib';
import { checkExports } from '../../lib/model/exports/check';

function newStack(props: Partial<EtcdClusterProps>): Stack {
  const stack = new Stack(new App(), 'Prod', { env: { account: '123456789012', region: 'us-east-1' } });
  new EtcdCluster(stack, 'Etcd', { vpc: new Vpc(stack, 'Vpc'), version: EtcdVersion.of('3.6.14'), ...props });
  return stack;
}
const templateOf = (stack: Stack): any => Template.fromStack(stack).toJSON();
const namesIn = (template: any) =>
  Object.entries<any>(template.Outputs).map(([key, { Export }]) => [key, Export?.Name]);

test('keys and names are pinned, and members are not exported unless asked for', () => {
  expect(namesIn(templateOf(newStack({})))).toEqual([
    ['EtcdEndpoint', 'Prod-Etcd-Endpoint'],
    ['EtcdSecurityGroupId', 'Prod-Etcd-SecurityGroupId'],
    ['EtcdClientSecretArn', 'Prod-Etcd-ClientSecretArn'],
    ['EtcdMetricDimension', 'Prod-Etcd-MetricDimension'],
    ['EtcdStackId', 'Prod-Etcd-StackId'],
    ['EtcdStateBucket', 'Prod-Etcd-StateBucket'],
    ['EtcdSnapshotLocation', 'Prod-Etcd-Snapshots'],
  ]);
});

describe('with every export imported', () => {
  const optIn = { exportMemberAddresses: true, kubeAwsExports: { nodeGroup: 'b' } };
  const template = templateOf(newStack({ ...optIn, nodeGroups: [{ name: 'b' }] }));

  function unsafeAfter(next: Stack): string[] {
    const exported = namesIn(template).filter(([, name]) => name);
    const deployed = {
      stackId: 'arn:aws:cloudformation:us-east-1:123456789012:stack/Prod/1',
      status: 'CREATE_COMPLETE',
      template,
      parameters: new Map(),
      physicalIds: new Map(Object.keys(template.Resources).map((id) => [id, id])),
      imported: exported.map(([outputKey, name]) => ({ name, outputKey, value: 'deployed', importedBy: ['A'] })),
      regionExports: new Map(),
    };
    const { exports } = checkExports(deployed, templateOf(next), new Map());
    return exports.filter(({ verdict }) => verdict !== 'safe').map(({ name, verdict }) => `${verdict} ${name}`);
  }

  test("a member's address has its own name and kube-aws's", () => {
    const Value = { 'Fn::GetAtt': [expect.stringMatching(/^EtcdGroupbMember2Interface/), 'PrimaryPrivateIpAddress'] };
    expect(template.Outputs).toMatchObject({
      EtcdMemberb2PrivateIP: { Value, Export: { Name: 'Prod-Etcd-Member-b-2-PrivateIP' } },
      Etcd2PrivateIP: { Value, Export: { Name: 'Prod-Etcd2PrivateIP' } },
    });
  });

  test('a new version, machine, tag and group move none of them', () => {
    const next = newStack({
      ...optIn,
      version: EtcdVersion.of('3.6.15', { sha256: 'a'.repeat(64) }),
      nodeGroups: [
        { name: 'a', members: 2 },
        { name: 'b', instanceType: new InstanceType('m7i.large'), imageRevision: '2' },
      ],
    });
    Tags.of(next).add('team', 'platform');
    expect(unsafeAfter(next)).toEqual([]);
  });

  test('shrinking removes only the names of the members that leave', () => {
    expect(unsafeAfter(newStack({ ...optIn, nodeGroups: [{ name: 'b', members: 1 }] }))).toEqual([
      'removed Prod-Etcd-Member-b-1-PrivateIP',
      'removed Prod-Etcd-Member-b-2-PrivateIP',
      'removed Prod-Etcd1PrivateIP',
      'removed Prod-Etcd2PrivateIP',
    ]);
  });
});

test.each<[Partial<EtcdClusterProps>, string]>([
  [{ kubeAwsExports: {}, nodeGroups: [{ name: 'a' }, { name: 'b', members: 2 }] }, 'are numbered: a, b.'],
  [{ kubeAwsExports: { nodeGroup: 'c' } }, "kubeAwsExports.nodeGroup is 'c'"],
  [{ kubeAwsExports: { stackName: 'a b' } }, "kubeAwsExports.stackName is 'a b'"],
])('refuses %j', (props, message) => {
  expect(() => newStack(props)).toThrow(message);
});
