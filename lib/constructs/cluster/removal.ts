import { CfnDeletionPolicy, CfnResource, RemovalPolicy } from 'aws-cdk-lib';
import { CfnVolume } from 'aws-cdk-lib/aws-ec2';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { outermostStack } from '../common/outermost-stack';
import type { ScratchBucket } from '../common/scratch-bucket';
import { invalid } from '../common/validation';
import type { SnapshotOptions } from '../snapshot/options';

/** Each part is made to outlive the stack. With DESTROY all of them go, and what the user gave is left alone. */
export class Removal {
  private isDestroying = false;
  private isProtected = false;
  /** Found now, since what a user adds below the cluster later is theirs. */
  private readonly parts: CfnResource[];

  constructor(
    private readonly cluster: Construct,
    private readonly snapshots: SnapshotOptions,
    private readonly buckets: { state: ScratchBucket; snapshots: s3.IBucket },
    /** Those of its own that say why a first deploy failed. */
    private readonly logGroups: readonly logs.ILogGroup[],
  ) {
    this.parts = cluster.node.findAll().filter((part) => CfnResource.isCfnResource(part));
    cluster.node.addValidation({ validate: () => this.contradictions() });
  }

  /** A resource that refused its deletion would leave the stack in DELETE_FAILED, from which it takes no more deploys. */
  protect(): void {
    this.isProtected = true;
    outermostStack(this.cluster).terminationProtection = true;
    for (const part of this.parts)
      if (part.cfnResourceType === CfnVolume.CFN_RESOURCE_TYPE_NAME)
        part.applyRemovalPolicy(RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE);
  }

  apply(policy: RemovalPolicy): void {
    const refuse = (fix: string): Error => invalid(this.cluster, 'removalPolicy', policy, fix);
    if (policy !== RemovalPolicy.DESTROY) {
      if (this.isDestroying) throw refuse('It was set to DESTROY before, which cannot be undone. Take that out.');
      return;
    }
    if (this.snapshots.objectLock) throw refuse('Locked snapshots cannot be deleted. Leave out one of them.');
    if (this.isProtected) throw refuse('deletionProtection keeps what it would delete. Leave out one of them.');
    this.isDestroying = true;
    if (!this.snapshots.bucket) this.buckets.state.takeAlong(this.buckets.snapshots);
    for (const part of this.parts) if (part.cfnOptions.deletionPolicy) part.applyRemovalPolicy(policy);
    this.buckets.state.takeLogsAlong(this.logGroups);
  }

  private contradictions(): string[] {
    if (!this.isDestroying || this.snapshots.bucket) return [];
    const { deletionPolicy } = (this.buckets.snapshots.node.defaultChild as CfnResource).cfnOptions;
    if (deletionPolicy === CfnDeletionPolicy.DELETE) return [];
    return [
      'The snapshot bucket is retained, but removalPolicy DESTROY would empty it and delete its key. Leave out one of them, or give snapshots a bucket and a key of your own.',
    ];
  }
}
