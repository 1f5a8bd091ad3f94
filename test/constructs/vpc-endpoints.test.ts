import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, EtcdVersion, SnapshotEncryption, VpcEndpoints, type EtcdClusterProps } from '../../lib';
import { ENDPOINT_SERVICES } from '../../lib/constructs/network/endpoint-services';
import { textOf } from '../support/cloudwatch';
import { ENV } from '../support/synth';

const ENDPOINT = 'AWS::EC2::VPCEndpoint';

function isolated(region = ENV.region) {
  const stack = new Stack(new App(), 'Main', { env: { ...ENV, region } });
  const subnetConfiguration = [{ name: 'Isolated', subnetType: ec2.SubnetType.PRIVATE_ISOLATED }];
  return { stack, vpc: new ec2.Vpc(stack, 'Vpc', { subnetConfiguration }) };
}

function addCluster(stack: Stack, vpc: ec2.IVpc, props: Partial<EtcdClusterProps> = {}, id = 'Etcd') {
  return new EtcdCluster(stack, id, {
    vpc,
    version: EtcdVersion.of('3.6.14'),
    vpcEndpoints: VpcEndpoints.add(),
    ...props,
  });
}

const endpointsOf = (stack: Stack) => Template.fromStack(stack).findResources(ENDPOINT);
const namesOf = (stack: Stack) =>
  Object.values(endpointsOf(stack)).map(({ Properties }) => textOf(Properties.ServiceName));
const servicesOf = (stack: Stack) => namesOf(stack).map((name) => name.split('.').at(-1));
const specOf = (stack: Stack) => Object.values(Template.fromStack(stack).findResources('Custom::EtcdSpec'))[0]!;

const usual = isolated();
addCluster(usual.stack, usual.vpc);

test('with no NAT, each service gets an endpoint in every zone, and machines wait for them', () => {
  const template = Template.fromStack(usual.stack);
  template.resourceCountIs('AWS::EC2::NatGateway', 0);
  expect(servicesOf(usual.stack)).toEqual(ENDPOINT_SERVICES);
  const three = Array(3).fill(expect.anything());
  expect(Object.values(endpointsOf(usual.stack)).map(({ Properties }) => Properties)).toMatchObject([
    { VpcEndpointType: 'Gateway', RouteTableIds: three },
    ...Array(7).fill({ VpcEndpointType: 'Interface', PrivateDnsEnabled: true, SubnetIds: three }),
  ]);
  const rules = Object.keys(template.findResources('AWS::EC2::SecurityGroupIngress', { Properties: { ToPort: 443 } }));
  expect(rules).toHaveLength(1);
  // Every group follows Spec.
  expect(specOf(usual.stack).DependsOn).toEqual(
    expect.arrayContaining([...Object.keys(endpointsOf(usual.stack)), ...rules]),
  );
  Annotations.fromStack(usual.stack).hasNoWarning('*', Match.anyValue());
});

test("the list is that of the services in the members' policy, and of the docs", () => {
  const policies = Object.entries(Template.fromStack(usual.stack).findResources('AWS::IAM::Policy'));
  const [, policy] = policies.find(([id]) => id.startsWith('EtcdMemberRole'))!;
  const actions: string[] = policy.Properties.PolicyDocument.Statement.flatMap(({ Action }: any) => Action);
  expect(new Set(actions.map((action) => action.split(':')[0]))).toEqual(new Set(ENDPOINT_SERVICES));
  const docs = readFileSync(join(__dirname, '../../docs/cluster.md'), 'utf8');
  expect([...docs.matchAll(/^\| `(\w+)` +\| (?:Gateway|Interface)/gm)].map((row) => row[1])).toEqual(ENDPOINT_SERVICES);
});

test('clusters in one VPC share them, from any stack, and their ids do not depend on which came first', () => {
  const { stack, vpc } = isolated();
  const other = new Stack(stack.node.root as App, 'Other', { env: ENV });
  const small = { nodeGroups: [{ name: 'a', members: 1 }], snapshots: { encryption: [SnapshotEncryption.secret()] } };
  addCluster(other, vpc, small, 'Events');
  addCluster(stack, vpc);

  expect(endpointsOf(stack)).toEqual(endpointsOf(usual.stack));
  expect(endpointsOf(other)).toEqual({});
  expect(other.dependencies).toEqual([stack]);
});

test("KMS is left out where it is not called, as are the app's own endpoints and those that the user leaves out", () => {
  const { stack, vpc } = isolated();
  vpc.addGatewayEndpoint('S3', { service: ec2.GatewayVpcEndpointAwsService.S3 });
  vpc.addInterfaceEndpoint('Logs', { service: ec2.InterfaceVpcEndpointAwsService.CLOUDWATCH_LOGS });
  // With no private DNS, the SDK would never find this one.
  vpc.addInterfaceEndpoint('Ec2', { service: ec2.InterfaceVpcEndpointAwsService.EC2, privateDnsEnabled: false });
  addCluster(stack, vpc, {
    snapshots: { encryption: [SnapshotEncryption.secret()] },
    vpcEndpoints: VpcEndpoints.add({ without: [' SSM ', 'com.amazonaws.us-east-1.ssmmessages'] }),
  });

  expect(servicesOf(stack)).toEqual(['s3', 'logs', 'ec2', 'ec2', 'cloudformation', 'secretsmanager']);
  expect(specOf(stack).DependsOn).toEqual(expect.arrayContaining(Object.keys(endpointsOf(stack)).slice(0, 2)));
  expect(() => VpcEndpoints.add({ without: ['cloudwatch'] })).toThrow(/without\[0\] is 'cloudwatch'. Give one of s3, /);
});

test('a second endpoint for a service is refused at synthesis', () => {
  const { stack, vpc } = isolated();
  addCluster(stack, vpc);
  vpc.addInterfaceEndpoint('Kms', { service: ec2.InterfaceVpcEndpointAwsService.KMS });
  expect(() => Template.fromStack(stack)).toThrow(
    /Main\/Vpc\/Kms\/Resource is a second endpoint for kms.*before the cluster/,
  );

  const app = new App();
  for (const name of ['One', 'Two']) {
    const each = new Stack(app, name, { env: ENV });
    const imported = ec2.Vpc.fromVpcAttributes(each, 'Vpc', {
      ...{ vpcId: 'vpc-12345678', vpcCidrBlock: '10.0.0.0/16', availabilityZones: ['us-east-1a'] },
      ...{ isolatedSubnetIds: ['subnet-12345678'], isolatedSubnetRouteTableIds: ['rtb-12345678'] },
    });
    addCluster(each, imported, { nodeGroups: [{ name: 'a', members: 1 }] });
  }
  expect(() => app.synth()).toThrow(/Two\/Vpc\/CdkEtcdEndpoints\/ec2 is a second endpoint.*VpcEndpoints.existing\(\)/);
});

test('VPCs that are yet to be looked up neither collide nor lack their subnets', () => {
  const stack = new Stack(new App(), 'Main', { env: ENV });
  const props = { vpcSubnets: { subnetGroupName: 'Etcd' }, nodeGroups: [{ name: 'a', members: 1 }] };
  for (const vpcName of ['one', 'two'])
    addCluster(stack, ec2.Vpc.fromLookup(stack, `Vpc-${vpcName}`, { vpcName }), props, vpcName);
  expect(stack.node.findAll().flatMap(({ node }) => node.validate())).toEqual([]);
});

test("China's names are used in China", () => {
  const { stack, vpc } = isolated('cn-north-1');
  addCluster(stack, vpc);
  expect(namesOf(stack)).toEqual(
    expect.arrayContaining([
      'cn.com.amazonaws.cn-north-1.ec2',
      'cn.com.amazonaws.cn-north-1.cloudformation',
      'com.amazonaws.cn-north-1.logs',
    ]),
  );
});

test('isolated subnets with no endpoints get a warning that names those that are lacking, unless they are vouched for', () => {
  const { stack, vpc } = isolated();
  addCluster(stack, vpc, { vpcEndpoints: undefined });
  const gateway = vpc.addGatewayEndpoint('S3', { service: ec2.GatewayVpcEndpointAwsService.S3 });
  addCluster(stack, vpc, { vpcEndpoints: VpcEndpoints.existing(gateway) }, 'Routed');

  const annotations = Annotations.fromStack(stack);
  annotations.hasWarning('/Main/Etcd', Match.stringLikeRegexp('no endpoint for ec2, cloudformation, .*ssmmessages\\.'));
  annotations.hasNoWarning('/Main/Routed', Match.anyValue());
  expect(servicesOf(stack)).toEqual(['s3']);
  const specs = Object.values(Template.fromStack(stack).findResources('Custom::EtcdSpec'));
  expect(specs[1]!.DependsOn).toContain(Object.keys(endpointsOf(stack))[0]);
});
