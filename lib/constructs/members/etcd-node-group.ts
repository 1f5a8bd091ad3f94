import { Token, type Size } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Construct } from 'constructs';
import type { Architecture } from '../../model/upgrades/releases';
import type { EtcdNodeGroupOptions } from '../cluster/etcd-cluster-props';
import { permitVolumeKey } from '../cluster/permissions';
import { invalid } from '../common/validation';
import { volumeShape } from './data-volume';
import { Member, type ClusterParts } from './member';
import { pinnedImageId } from './pinned-image';
import { userDataErrors } from './user-data';

export const DEFAULT_MEMBERS = 3;
/** Their disks are not NVMe devices, so a volume could not be found by its id. */
const XEN_FAMILIES = /^(t[12]|m[1-4]|c[134]|r[34]|i[23]|x1e?|d2|h1|g[23]s?|p[23]|f1)\.(?!metal)/;

/** One of an `EtcdCluster`'s node groups. The cluster makes them from its `nodeGroups` property. */
export class EtcdNodeGroup extends Construct {
  /** @internal */
  public static _create(
    scope: Construct,
    options: EtcdNodeGroupOptions,
    quota: Size,
    cluster: ClusterParts,
  ): EtcdNodeGroup {
    return new EtcdNodeGroup(scope, options, quota, cluster);
  }

  /** The group's name. */
  public readonly nodeGroupName: string;
  /** The names of its members, as etcd knows them. */
  public readonly memberNames: string[];
  /** The lasting private address of each member. */
  public readonly memberAddresses: string[];

  /** @internal */
  public readonly _members: Member[];
  /** @internal */
  public readonly _architecture: Architecture;

  private constructor(scope: Construct, options: EtcdNodeGroupOptions, quota: Size, cluster: ClusterParts) {
    super(scope, `Group-${options.name}`);
    const instanceType = options.instanceType ?? new ec2.InstanceType('m6i.large');
    this._architecture = this.architectureOf(instanceType);
    const shape = volumeShape(this, options, quota);
    const volumeKey = options.volumeEncryptionKey ?? cluster.encryptionKey;
    const selected = cluster.vpc.selectSubnets({ ...options.vpcSubnets, onePerAz: true });
    // Until a VPC has been looked up, the CDK's stand-in for it has none of the subnets that the user names.
    const { subnets } = selected.isPendingLookup ? cluster.vpc.selectSubnets({ onePerAz: true }) : selected;
    if (subnets.length === 0) throw invalid(this, 'vpcSubnets', 'no subnet', 'Select at least one.');
    if (subnets.some(({ subnetId }) => Token.isUnresolved([subnetId]))) {
      throw invalid(this, 'vpcSubnets', 'a list that is one token', 'Import each subnet by itself, as with Fn.select.');
    }
    const imageId = pinnedImageId(this, options, this._architecture, cluster.handler);
    permitVolumeKey(cluster.role, volumeKey, this);
    this.node.addValidation({ validate: () => userDataErrors(options.userData) });

    this._members = Array.from({ length: options.members ?? DEFAULT_MEMBERS }, (_, index) => {
      const subnet = subnets[index % subnets.length] as ec2.ISubnet;
      const name = `${options.name}-${index}`;
      return new Member(this, `Member${index}`, {
        name,
        subnet,
        instanceType,
        imageId,
        shape,
        volumeKeyArn: volumeKey?.keyArn,
        userData: options.userData,
        cluster,
      });
    });
    this.nodeGroupName = options.name;
    this.memberNames = this._members.map((member) => member.spec.name);
    this.memberAddresses = this._members.map((member) => member.spec.address);
  }

  private architectureOf(instanceType: ec2.InstanceType): Architecture {
    const name = instanceType.toString();
    if (Token.isUnresolved(name) || !/^[a-z][a-z0-9-]*\.[a-z0-9-]+$/.test(name)) {
      throw invalid(this, 'instanceType', name, "Give a literal, such as 'm6i.large': it decides the architecture.");
    }
    if (XEN_FAMILIES.test(name)) throw invalid(this, 'instanceType', name, "Give a Nitro type, such as 'm6i.large'.");
    return instanceType.architecture === ec2.InstanceArchitecture.ARM_64 ? 'arm64' : 'amd64';
  }
}
