import { Unmodelled } from '../errors';
import { autoScalingTypes } from './auto-scaling';
import { bucketTypes } from './bucket';
import { cloudWatchTypes } from './cloudwatch';
import { customResource } from './custom';
import { dnsTypes } from './dns';
import { iamTypes } from './iam';
import { inertTypes } from './inert';
import { instanceTypes } from './instance';
import { lambdaTypes } from './lambda';
import { networkTypes } from './network';
import { scheduleTypes } from './schedule';
import { secretTypes } from './secrets';
import type { ResourceType, ResourceTypes } from './type';
import { volumeTypes } from './volume';
import { waitConditionTypes } from './wait-condition';

const TYPES: ResourceTypes = {
  ...autoScalingTypes,
  ...bucketTypes,
  ...cloudWatchTypes,
  ...dnsTypes,
  ...iamTypes,
  ...inertTypes,
  ...instanceTypes,
  ...lambdaTypes,
  ...networkTypes,
  ...scheduleTypes,
  ...secretTypes,
  ...volumeTypes,
  ...waitConditionTypes,
  'AWS::CloudFormation::CustomResource': customResource,
};

export function resourceType(name: string): ResourceType {
  const type = name.startsWith('Custom::') ? customResource : TYPES[name];
  if (!type) throw new Unmodelled(`the resource type ${name}`);
  return type;
}
