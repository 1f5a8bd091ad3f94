import type { InstanceSpec } from '../ec2/compute';
import { Group } from '../ec2/group';
import { requireKnownKeys, Unmodelled } from '../errors';
import { findVersion, instanceSpec } from './instance';
import { isTrue, physicalName, tagMap, type Context, type ResourceTypes } from './type';
import { parseDuration, waitFor, waitForSignals } from './waiting';

interface RollingUpdate {
  readonly waitsForSignal: boolean;
  readonly pauseMs: number;
  readonly suspendsHealing: boolean;
}

const ROLLING_FIELDS =
  'MaxBatchSize MinInstancesInService MinSuccessfulInstancesPercent PauseTime SuspendProcesses WaitOnResourceSignals';

export const autoScalingTypes: ResourceTypes = {
  'AWS::AutoScaling::AutoScalingGroup': {
    properties: `AutoScalingGroupName MinSize MaxSize DesiredCapacity LaunchTemplate VPCZoneIdentifier Tags Cooldown
      HealthCheckType HealthCheckGracePeriod MetricsCollection TerminationPolicies DefaultInstanceWarmup`,
    replacedBy: 'AutoScalingGroupName',
    policies: { UpdatePolicy: ['AutoScalingRollingUpdate', 'AutoScalingScheduledAction'] },

    async create(context) {
      const { cloud, resource, properties } = context;
      const name = physicalName(context, properties.AutoScalingGroupName, 255);
      // Read now, so that a policy which could never roll fails the first deploy.
      rollingUpdate(context);
      const places = Array.from(
        { length: sizeOf(context) },
        (_, place) => new Group(cloud, groupSpec(context, name, place)),
      );
      cloud.groups.set(name, places);
      resource.physicalId = name;
      await Promise.all(places.map((place) => place.replaceInstance().poweredOn));
      const AutoScalingGroupARN = cloud.arn('autoscaling', `autoScalingGroup:sandbox:autoScalingGroupName/${name}`);
      return { physicalId: name, attributes: { AutoScalingGroupARN } };
    },

    async update(context) {
      const name = context.resource.physicalId!;
      const [group, ...more] = context.cloud.groups.get(name) as [Group, ...Group[]];
      if (more.length > 0 || sizeOf(context) > 1)
        throw new Unmodelled('a change to an Auto Scaling group whose size is not 1');
      const policy = rollingUpdate(context);
      group.spec = groupSpec(context, name);
      if (policy && group.isOutdated()) await roll(context, group, policy);
    },

    async delete({ cloud, resource }) {
      await Promise.all(cloud.groups.get(resource.physicalId!)?.map((place) => place.delete()) ?? []);
      cloud.groups.delete(resource.physicalId!);
    },
  },
};

async function roll(context: Context, group: Group, policy: RollingUpdate): Promise<void> {
  const note = (reason: string) => context.stack.addEvent(context.resource, reason);
  const firstNew = group.instances.length;
  context.cancelled.throwIfAborted();
  note('Rolling update initiated. Terminating 1 obsolete instance(s) in batches of 1.');
  note(`Terminating instance(s) [${group.current?.instanceId}]; replacing with 1 new instance(s).`);
  if (policy.suspendsHealing) group.suspendHealing();
  try {
    await group.replaceInstance().poweredOn;
    if (!policy.waitsForSignal)
      return await waitFor<void>(context, { ms: policy.pauseMs, expire: ({ resolve }) => resolve() });
    note('New instance(s) added to autoscaling group - Waiting on 1 resource signal(s).');
    await waitForSignals(context, {
      count: 1,
      timeoutMs: policy.pauseMs,
      timeoutMessage:
        'Received 0 SUCCESS signal(s) out of 1. Unable to satisfy 100% MinSuccessfulInstancesPercent requirement',
      counts: (uniqueId) => group.instances.slice(firstNew).some(({ instanceId }) => instanceId === uniqueId),
    });
  } finally {
    group.resumeHealing();
  }
}

function rollingUpdate(context: Context): RollingUpdate | undefined {
  const policy = context.policy('UpdatePolicy').AutoScalingRollingUpdate;
  if (!policy) return undefined;
  requireKnownKeys('AutoScalingRollingUpdate', policy, ROLLING_FIELDS.split(' '));
  const { MaxSize } = context.properties;
  if (Number(policy.MinInstancesInService ?? 0) >= Number(MaxSize)) {
    throw new Error(`MinInstancesInService must be less than the autoscaling group's MaxSize (${MaxSize})`);
  }
  if (Number(policy.MinSuccessfulInstancesPercent ?? 100) !== 100) {
    throw new Unmodelled('a MinSuccessfulInstancesPercent below 100');
  }
  const suspended: string[] = policy.SuspendProcesses ?? [];
  if (suspended.includes('Launch') || suspended.includes('Terminate'))
    throw new Unmodelled('suspending Launch or Terminate');
  const waitsForSignal = isTrue(policy.WaitOnResourceSignals);
  return {
    waitsForSignal,
    pauseMs: parseDuration('PauseTime', policy.PauseTime ?? (waitsForSignal ? 'PT5M' : 'PT0S'), 1),
    suspendsHealing: suspended.includes('HealthCheck') || suspended.includes('ReplaceUnhealthy'),
  };
}

function sizeOf({ properties: { MinSize, MaxSize, DesiredCapacity = MinSize } }: Context): number {
  const size = Number(MinSize);
  if (size < 1 || [MaxSize, DesiredCapacity].some((other) => Number(other) !== size))
    throw new Unmodelled('an Auto Scaling group that is empty, or can scale');
  return size;
}

/** Machines are spread over the subnets in turn. */
function groupSpec(context: Context, name: string, place = 0): InstanceSpec {
  const { VPCZoneIdentifier = [], LaunchTemplate, Tags = [] } = context.properties;
  if (VPCZoneIdentifier.length === 0) throw new Unmodelled('an Auto Scaling group without a subnet');
  if (!LaunchTemplate) throw new Unmodelled('an Auto Scaling group without a launch template');
  const { defaultEbsKey } = context.cloud.readings;
  const disks: any[] = findVersion(context, LaunchTemplate).data.BlockDeviceMappings ?? [];
  // The key's policy would have to name Auto Scaling's own role.
  if (defaultEbsKey && disks.some(({ Ebs }) => Ebs?.Encrypted && !Ebs.KmsKeyId))
    throw new Error('Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state');
  const propagated = tagMap(Tags.filter((tag: any) => isTrue(tag.PropagateAtLaunch)));
  const tags = { ...propagated, 'aws:autoscaling:groupName': name };
  const spec = instanceSpec(
    context,
    { LaunchTemplate, SubnetId: VPCZoneIdentifier[place % VPCZoneIdentifier.length] },
    tags,
  );
  return { ...spec, groupLogicalId: context.resource.logicalId };
}
