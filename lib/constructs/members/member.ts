import { CustomResource, Fn, RemovalPolicy, Stack, Tags, type Duration } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import type { Proposal } from '../../model/deploy/change-check';
import { CLUSTER_TAG, launchVersionOf, RESOURCE_TYPES } from '../../model/layout';
import type { SpecMember } from '../../model/state/spec';
import { acknowledge } from '../common/acknowledgements';
import type { VolumeShape } from './data-volume';
import { launchTemplate } from './launch-template';
import { memberUserData } from './user-data';

/** What all the members of a cluster share. */
export interface ClusterParts {
  readonly vpc: ec2.IVpc;
  readonly stateBucketName: string;
  readonly securityGroup: ec2.ISecurityGroup;
  readonly role: iam.IRole;
  readonly instanceProfileArn: string;
  readonly handler: lambda.IFunction;
  readonly machinesWaitAddress: string;
  readonly signalTimeout: Duration;
  readonly encryptionKey?: kms.IKey;
}

export interface MemberProps {
  readonly name: string;
  readonly subnet: ec2.ISubnet;
  readonly instanceType: ec2.InstanceType;
  readonly imageId: string;
  readonly shape: VolumeShape;
  readonly volumeKeyArn?: string;
  readonly userData?: ec2.UserData;
  readonly cluster: ClusterParts;
}

/** Anything that could replace a machine behind CloudFormation's back while it rolls. */
const SUSPENDED_WHILE_ROLLING = [
  'HealthCheck',
  'ReplaceUnhealthy',
  'AZRebalance',
  'AlarmNotification',
  'ScheduledActions',
  'InstanceRefresh',
];

/** A network interface and a volume, which last, and a group of one machine, which does not. */
export class Member extends Construct {
  public readonly spec: SpecMember;
  public readonly subnet: ec2.ISubnet;
  public readonly group: autoscaling.CfnAutoScalingGroup;
  public readonly membership: CustomResource;
  public readonly proposal: Proposal['members'][number];

  constructor(scope: Construct, id: string, props: MemberProps) {
    super(scope, id);
    const { name, subnet, shape, volumeKeyArn, cluster } = props;
    this.subnet = subnet;
    const securityGroupIds = [cluster.securityGroup.securityGroupId];

    const networkInterface = new ec2.CfnNetworkInterface(this, 'Interface', {
      description: `etcd member ${name}`,
      subnetId: subnet.subnetId,
      groupSet: securityGroupIds,
    });
    const volume = new ec2.CfnVolume(this, 'Volume', {
      availabilityZone: subnet.availabilityZone,
      ...shape,
      volumeType: 'gp3',
      encrypted: true,
      kmsKeyId: volumeKeyArn,
    });
    volume.applyRemovalPolicy(RemovalPolicy.SNAPSHOT);
    const address = networkInterface.attrPrimaryPrivateIpAddress;

    const identity = { name, address, volumeId: volume.ref, interfaceId: networkInterface.ref };
    const userData = memberUserData(
      this,
      { region: Stack.of(this).region, stateBucket: cluster.stateBucketName, ...identity },
      { machine: cluster.role, waitAddress: cluster.machinesWaitAddress, worker: name },
      props.userData,
    );
    // Auto Scaling cannot use an account's own default key unless that key's policy names it. No data is kept here.
    const rootKey = cluster.encryptionKey?.keyArn ?? 'alias/aws/ebs';
    // The L2 construct would copy the app's tags into the launch data, so that a new tag replaced the machine.
    const launchTemplateData: ec2.CfnLaunchTemplate.LaunchTemplateDataProperty = {
      imageId: props.imageId,
      instanceType: props.instanceType.toString(),
      iamInstanceProfile: { arn: cluster.instanceProfileArn },
      securityGroupIds,
      metadataOptions: { httpTokens: 'required', httpPutResponseHopLimit: 1 },
      blockDeviceMappings: [
        { deviceName: '/dev/xvda', ebs: { encrypted: true, kmsKeyId: rootKey, volumeType: 'gp3' } },
      ],
      userData: Fn.base64(userData),
    };
    const { template, machine } = launchTemplate(this, volume.ref, launchTemplateData);
    this.proposal = { name, subnetId: subnet.subnetId, volumeGiB: shape.size, volumeKeyArn, machine };

    // It has no CreationPolicy: the groups are chained, and the first cannot have quorum before the second exists.
    this.group = new autoscaling.CfnAutoScalingGroup(this, 'Group', {
      minSize: '1',
      maxSize: '1',
      vpcZoneIdentifier: [subnet.subnetId],
      launchTemplate: { launchTemplateId: template.ref, version: template.attrLatestVersionNumber },
    });
    this.group.cfnOptions.updatePolicy = {
      autoScalingRollingUpdate: {
        minInstancesInService: 0,
        maxBatchSize: 1,
        waitOnResourceSignals: true,
        minSuccessfulInstancesPercent: 100,
        pauseTime: cluster.signalTimeout.toIsoString(),
        suspendProcesses: SUSPENDED_WHILE_ROLLING,
      },
    };
    this.group.node.addDependency(subnet.internetConnectivityEstablished);
    acknowledge(this.group, 'memberGroup');

    this.membership = new CustomResource(this, 'Membership', {
      resourceType: RESOURCE_TYPES.membership,
      serviceToken: cluster.handler.functionArn,
      properties: { bucket: cluster.stateBucketName, member: name, volumeId: volume.ref },
    });
    this.membership.node.addDependency(this.group);

    // Above the default priority, so that an app's own tag of the same key cannot undo what IAM relies on.
    Tags.of(this).add(CLUSTER_TAG, cluster.stateBucketName, { priority: 1000 });
    Tags.of(this).add('Name', this.node.path.slice(-255));

    this.spec = {
      name,
      address,
      volumeId: volume.ref,
      zone: subnet.availabilityZone,
      group: this.group.logicalId,
      launchVersion: launchVersionOf(template.ref, template.attrLatestVersionNumber),
    };
  }
}
