import { isDeepStrictEqual } from 'node:util';
import { ec2Id } from '../account';
import { changedProperties } from '../cloudformation/changes';
import type { Properties } from '../cloudformation/stack';
import type { InstanceSpec } from '../ec2/compute';
import { requireKnownKeys, Unmodelled } from '../errors';
import { nameIn, tagMap, type Context, type Provisioned, type ResourceTypes } from './type';

const LARGEST_USER_DATA = 16_384;
const LAUNCH_FIELDS = `ImageId InstanceType UserData IamInstanceProfile SecurityGroupIds BlockDeviceMappings KeyName
  MetadataOptions Monitoring EbsOptimized CreditSpecification`;

export const instanceTypes: ResourceTypes = {
  'AWS::EC2::LaunchTemplate': {
    properties: 'LaunchTemplateName LaunchTemplateData TagSpecifications VersionDescription',
    replacedBy: 'LaunchTemplateName',
    create({ cloud, properties }) {
      const { LaunchTemplateName: name } = properties;
      if (name !== undefined && !/^[\w().\-/]{3,128}$/.test(name))
        throw new Error(`Invalid launch template name: ${name}`);
      const others = cloud.resourcesOfType('AWS::EC2::LaunchTemplate');
      if (name && others.some((other) => other.properties.LaunchTemplateName === name))
        throw new Error('Launch template name already in use.');
      const id = ec2Id('lt');
      cloud.compute.launchTemplates.set(id, [checkedLaunchData(properties.LaunchTemplateData)]);
      return launchTemplate(id, 1);
    },
    update({ cloud, resource, properties, rollingBack }) {
      const id = resource.physicalId!;
      const versions = cloud.compute.launchTemplates.get(id)!;
      const isWanted = (data: unknown) => isDeepStrictEqual(data, properties.LaunchTemplateData);
      if (isWanted(versions[Number(resource.attributes.LatestVersionNumber) - 1])) return undefined;
      if (rollingBack && cloud.readings.launchTemplateRollback !== 'new-version') {
        return launchTemplate(id, Number(resource.attributes.versionBeforeUpdate));
      }
      const version = versions.push(checkedLaunchData(properties.LaunchTemplateData));
      return launchTemplate(id, version, resource.attributes.LatestVersionNumber);
    },
    refresh({ cloud, resource }) {
      if (cloud.readings.launchTemplateRollback !== 'read-afresh') return;
      resource.attributes.LatestVersionNumber = String(cloud.compute.launchTemplates.get(resource.physicalId!)!.length);
    },
    delete: ({ cloud, resource }) => cloud.compute.launchTemplates.delete(resource.physicalId!),
  },

  'AWS::EC2::Instance': {
    properties: `${LAUNCH_FIELDS} AvailabilityZone SubnetId LaunchTemplate SourceDestCheck Tags`,
    replacedBy: 'ImageId AvailabilityZone SubnetId LaunchTemplate KeyName',
    async create(context) {
      const { cloud, resource, properties } = context;
      const instance = cloud.compute.launch(instanceSpec(context, properties, tagMap(properties.Tags)));
      const { instanceId, address, zone } = instance;
      resource.physicalId = instanceId;
      await instance.poweredOn;
      return {
        physicalId: instanceId,
        attributes: { InstanceId: instanceId, PrivateIp: address, AvailabilityZone: zone },
      };
    },
    update({ properties, rollingBack }, previous) {
      const changed = changedProperties(previous, properties).filter((name) => name !== 'SecurityGroupIds');
      if (changed.length > 0 && !rollingBack) throw new Unmodelled(`a change to ${changed.join(', ')} of an instance`);
    },
    delete: ({ cloud, resource }) => cloud.compute.terminate(cloud.compute.instance(resource.physicalId!)),
  },
};

/** What to launch, from an instance's properties laid over the launch template that they name. */
export function instanceSpec(context: Context, properties: Properties, tags: Record<string, string>): InstanceSpec {
  const { cloud, stack, resource } = context;
  const template = properties.LaunchTemplate && findVersion(context, properties.LaunchTemplate);
  const data = { ...template?.data, ...properties };
  if (String(data.ImageId).startsWith('resolve:ssm:')) throw new Unmodelled('an image that is resolved at launch');
  if (!/^ami-\w+$/.test(data.ImageId)) throw new Error(`The image id '[${data.ImageId}]' does not exist`);
  if (!data.InstanceType) throw new Error('An instance type must be given');
  const specifications: any[] = data.TagSpecifications ?? [];
  return {
    imageId: data.ImageId,
    instanceType: data.InstanceType,
    subnetId: data.SubnetId,
    zone: data.SubnetId ? cloud.compute.zoneOf(data.SubnetId) : (data.AvailabilityZone ?? cloud.zones[0]),
    userData: decodeUserData(data.UserData),
    roleName: data.IamInstanceProfile && roleOf(context, data.IamInstanceProfile),
    tags: {
      ...tagMap(specifications.find(({ ResourceType }) => ResourceType === 'instance')?.Tags),
      ...tagMap(stack.deployment?.input.tags),
      ...tags,
      ...template?.tags,
      'aws:cloudformation:stack-id': stack.id,
      'aws:cloudformation:stack-name': stack.name,
      'aws:cloudformation:logical-id': resource.logicalId,
    },
  };
}

/** `versionBeforeUpdate` is no attribute of AWS's: it is where a rollback can return to. */
function launchTemplate(id: string, version: number, versionBeforeUpdate?: string): Provisioned {
  const numbers = { LatestVersionNumber: String(version), DefaultVersionNumber: '1', versionBeforeUpdate };
  return { physicalId: id, attributes: { LaunchTemplateId: id, ...numbers } };
}

export function findVersion({ cloud }: Context, { LaunchTemplateId, LaunchTemplateName, Version }: Properties) {
  const templates = cloud.resourcesOfType('AWS::EC2::LaunchTemplate');
  const named = templates.find(({ properties }) => properties.LaunchTemplateName === LaunchTemplateName);
  const id: string = LaunchTemplateId ?? named?.physicalId;
  if (!/^\d+$/.test(Version))
    throw new Error('CloudFormation does not support using $Latest or $Default for LaunchTemplate version');
  const data = cloud.compute.launchTemplates.get(id)?.[Number(Version) - 1];
  if (!data) throw new Error(`Version ${Version} of the launch template ${id} does not exist`);
  return { data, tags: { 'aws:ec2launchtemplate:id': id, 'aws:ec2launchtemplate:version': String(Version) } };
}

function checkedLaunchData(data: Properties): Properties {
  const known = [...LAUNCH_FIELDS.split(/\s+/), 'TagSpecifications', 'NetworkInterfaces'];
  requireKnownKeys('LaunchTemplateData', data, known);
  for (const primary of data.NetworkInterfaces ?? []) {
    const fields = ['DeviceIndex', 'Groups', 'AssociatePublicIpAddress', 'DeleteOnTermination'];
    requireKnownKeys("a launch template's network interface", primary, fields);
  }
  decodeUserData(data.UserData);
  return data;
}

function decodeUserData(encoded = ''): string {
  const decoded = Buffer.from(encoded, 'base64');
  if (decoded.length > LARGEST_USER_DATA) throw new Error(`User data is limited to ${LARGEST_USER_DATA} bytes`);
  return decoded.toString();
}

function roleOf({ cloud }: Context, reference: any): string {
  const name = nameIn(reference.Arn ?? reference.Name ?? reference);
  const profile = cloud.findResource('AWS::IAM::InstanceProfile', name);
  if (!profile) throw new Error(`Invalid IAM Instance Profile name: ${name}`);
  return profile.properties.Roles[0];
}
