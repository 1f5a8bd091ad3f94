import { setImmediate } from 'node:timers/promises';
import { ec2Id } from '../account';
import type { Properties } from '../cloudformation/stack';
import { isTrue, type Context, type ResourceType, type ResourceTypes } from './type';

const RULE = 'GroupId IpProtocol FromPort ToPort CidrIp CidrIpv6';
const INGRESS = `${RULE} SourceSecurityGroupId SourceSecurityGroupOwnerId SourcePrefixListId`;
const EGRESS = `${RULE} DestinationSecurityGroupId DestinationPrefixListId`;

/** Something that has an id and is recorded, but routes and filters nothing. */
function recorded(
  prefix: string,
  replacedBy: string,
  mutable: string,
  attributes: (id: string, properties: Properties, zones: string[]) => Properties = () => ({}),
): ResourceType {
  return {
    properties: `${replacedBy} ${mutable}`,
    replacedBy,
    create({ cloud, properties }) {
      const id = ec2Id(prefix);
      return { physicalId: id, attributes: attributes(id, properties, cloud.zones) };
    },
  };
}

const ENDPOINT = 'AWS::EC2::VPCEndpoint';
let endpointTurn: Promise<unknown> = Promise.resolve();

/** A VPC has one private name for a service, and a route table one route to it. */
function checkEndpoint({ cloud, resource, properties }: Context): void {
  const { VpcId, ServiceName, PrivateDnsEnabled, RouteTableIds = [] } = properties;
  for (const { properties: other } of cloud.resourcesOfType(ENDPOINT).filter((each) => each !== resource)) {
    if (other.VpcId !== VpcId || other.ServiceName !== ServiceName) continue;
    if (isTrue(PrivateDnsEnabled) && isTrue(other.PrivateDnsEnabled)) {
      throw new Error(
        `private-dns-enabled cannot be set because there is already a conflicting DNS domain in ${VpcId}`,
      );
    }
    const shared = RouteTableIds.find((id: string) => other.RouteTableIds?.includes(id));
    if (shared) throw new Error(`route table ${shared} already has a route with that destination-prefix-list-id`);
  }
}

export const networkTypes: ResourceTypes = {
  'AWS::EC2::VPC': recorded(
    'vpc',
    'CidrBlock',
    'EnableDnsHostnames EnableDnsSupport InstanceTenancy Tags',
    (VpcId, { CidrBlock }) => ({
      VpcId,
      CidrBlock,
      DefaultSecurityGroup: ec2Id('sg'),
    }),
  ),
  'AWS::EC2::RouteTable': recorded('rtb', 'VpcId', 'Tags', (RouteTableId) => ({ RouteTableId })),
  'AWS::EC2::Route': recorded('route', 'RouteTableId DestinationCidrBlock', 'GatewayId NatGatewayId'),
  'AWS::EC2::SubnetRouteTableAssociation': recorded('rtbassoc', 'RouteTableId SubnetId', ''),
  'AWS::EC2::InternetGateway': recorded('igw', '', 'Tags', (InternetGatewayId) => ({ InternetGatewayId })),
  'AWS::EC2::VPCGatewayAttachment': recorded('igwattach', 'VpcId', 'InternetGatewayId'),
  'AWS::EC2::FlowLog': recorded(
    'fl',
    'ResourceId ResourceType TrafficType LogDestinationType LogGroupName DeliverLogsPermissionArn',
    'Tags',
  ),
  'AWS::EC2::EIP': recorded('eipalloc', '', 'Domain Tags', (AllocationId) => ({ AllocationId })),
  'AWS::EC2::NatGateway': recorded('nat', 'AllocationId SubnetId', 'Tags', (NatGatewayId) => ({ NatGatewayId })),
  [ENDPOINT]: {
    properties:
      'VpcId ServiceName VpcEndpointType RouteTableIds SubnetIds SecurityGroupIds PrivateDnsEnabled PolicyDocument Tags',
    replacedBy: 'VpcId ServiceName VpcEndpointType',
    async create(context) {
      // Two that are created together must still meet, and a resource is listed only once its create has returned.
      await (endpointTurn = endpointTurn.then(() => setImmediate()));
      checkEndpoint(context);
      return { physicalId: ec2Id('vpce') };
    },
    update: checkEndpoint,
  },
  'AWS::EC2::SecurityGroupIngress': recorded('sgr', INGRESS, 'Description'),
  'AWS::EC2::SecurityGroupEgress': recorded('sgr', EGRESS, 'Description'),

  'AWS::EC2::Subnet': {
    ...recorded(
      'subnet',
      'VpcId CidrBlock AvailabilityZone',
      'MapPublicIpOnLaunch Tags',
      (SubnetId, properties, zones) => {
        const { VpcId, CidrBlock, AvailabilityZone = zones[0] } = properties;
        if (!zones.includes(AvailabilityZone))
          throw new Error(`Value (${AvailabilityZone}) for parameter availabilityZone is invalid`);
        return { SubnetId, VpcId, CidrBlock, AvailabilityZone };
      },
    ),
    delete({ cloud: { compute }, resource: { physicalId } }) {
      const instances = [...compute.instances.values()].filter(({ state }) => state !== 'terminated');
      if ([...instances, ...compute.interfaces.values()].some(({ subnetId }) => subnetId === physicalId)) {
        throw new Error(`The subnet '${physicalId}' has dependencies and cannot be deleted.`);
      }
    },
  },

  'AWS::EC2::SecurityGroup': {
    ...recorded(
      'sg',
      'VpcId GroupName GroupDescription',
      'SecurityGroupIngress SecurityGroupEgress Tags',
      (GroupId, { VpcId }) => ({
        GroupId,
        VpcId,
      }),
    ),
    delete({ cloud, resource: { physicalId } }) {
      const interfaces = cloud.resourcesOfType('AWS::EC2::NetworkInterface');
      if (interfaces.some(({ properties }) => properties.GroupSet?.includes(physicalId))) {
        throw new Error(`resource ${physicalId} has a dependent object`);
      }
    },
  },

  'AWS::EC2::NetworkInterface': {
    properties: 'SubnetId GroupSet Description SourceDestCheck Tags',
    replacedBy: 'SubnetId',
    create({ cloud, properties }) {
      const { interfaceId, address } = cloud.compute.createInterface(properties.SubnetId);
      return { physicalId: interfaceId, attributes: { Id: interfaceId, PrimaryPrivateIpAddress: address } };
    },
    delete({ cloud: { compute }, resource }) {
      const { interfaceId, attachment } = compute.networkInterface(resource.physicalId!);
      if (attachment) throw new Error(`Network interface '${interfaceId}' is currently in use.`);
      compute.interfaces.delete(interfaceId);
    },
  },
};
