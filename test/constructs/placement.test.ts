// Where in an app, and in the world, a cluster can be.
import { App, NestedStack, Stack, Stage } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, EtcdVersion, VpcEndpoints } from '../../lib';
import { ENV, newCluster, templateOf } from '../support/synth';

const version = EtcdVersion.of('3.6.14');
const nodeGroups = [{ name: 'a', members: 1 }];

test('two clusters in one stack share the agent, and no name, export or metric', () => {
  const { stack, cluster: main } = newCluster({ nodeGroups });
  const events = new EtcdCluster(stack, 'Events', { vpc: stack.node.findChild('Vpc') as Vpc, version, nodeGroups });

  const template = Template.fromStack(stack);

  const exported = Object.values<any>(template.findOutputs('*')).flatMap(({ Export }) => Export?.Name ?? []);
  expect(new Set(exported).size).toBe(14);
  expect([main.metricDimension, events.metricDimension]).toEqual(['Main/Etcd', 'Main/Events']);
  expect(main.dnsName).not.toBe(events.dnsName);
  expect(new Set(JSON.stringify(template).match(/[0-9a-f]{64}\.js/g)).size).toBe(1);
});

test.each([
  ['cn-north-1', 'cn.com.amazonaws.cn-north-1.ec2'],
  ['us-gov-west-1', 'com.amazonaws.us-gov-west-1.ec2'],
])("in %s, ARNs, hosts and endpoints are the partition's own", (region, ec2Endpoint) => {
  const template = templateOf({ nodeGroups, vpcEndpoints: VpcEndpoints.add() }, { env: { ...ENV, region } });

  template.hasResourceProperties('AWS::EC2::VPCEndpoint', { ServiceName: ec2Endpoint });
  expect(JSON.stringify(template)).not.toMatch(/arn:aws:|https:\/\/[^"]*amazonaws\.com\/|us-east-1/);
});

test('a cluster synthesizes in a nested stack of a stage, in an imported VPC', () => {
  const parent = new Stack(new Stage(new App(), 'Prod', { env: ENV }), 'Main');
  const nested = new NestedStack(parent, 'Data');
  const subnets = {
    availabilityZones: ['us-east-1a'],
    privateSubnetIds: ['subnet-1'],
    privateSubnetRouteTableIds: ['rtb-1'],
  };
  const vpc = Vpc.fromVpcAttributes(parent, 'Vpc', { vpcId: 'vpc-1', ...subnets });
  new EtcdCluster(nested, 'Etcd', { vpc, version, nodeGroups, exportPrefix: 'Prod-Etcd' });

  const template = Template.fromStack(nested);
  template.hasResourceProperties('AWS::EC2::NetworkInterface', { SubnetId: 'subnet-1' });
  template.hasOutput('EtcdEndpoint', { Export: { Name: 'Prod-Etcd-Endpoint' } });
});
