import { Validations } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

/** What cdk-nag's AwsSolutions pack finds in our own resources, and why each is as it is. */
const FINDINGS = {
  functionRole: [
    'IAM5',
    'Its wildcards stand for object keys that are made at run time, in buckets that it names, and for the keys of those objects. No action has one.',
  ],
  runtime: [
    'L1',
    'It runs on the Node that the agents run on, and that its tests do. A release of cdk-etcd moves both.',
  ],
  memberRole: [
    'IAM5',
    "Its wildcards are object keys in named buckets, the KMS keys of those objects, EC2 resources that must carry this cluster's tag, the account's default EBS key for use through EC2 alone, and the Describe and Session Manager calls that IAM cannot narrow.",
  ],
  scratchBucket: [
    'S1',
    'It is polled all the time and goes with the stack. It is versioned, so each write can be seen for a week.',
  ],
  snapshotBucket: [
    'S1',
    'Access logs need a second bucket, whose policy is for the account to choose. Give your own as snapshots.bucket to have them.',
  ],
  authority: ['SMG4', 'A CA is rotated in three deploys, between which clients must act, and so not on a schedule.'],
  clientSecret: ['SMG4', "A function of the cluster's own renews it, with a third of its life left."],
  snapshotIdentity: ['SMG4', 'Snapshots need the key for as long as they are kept, so new keys are added by hand.'],
  memberGroup: [
    'AS3',
    'A replaced machine is routine. The metrics MemberDownTime and AgentsReporting show one that is not back in time.',
  ],
  endpointGroup: ['EC23', "It admits port 443 from the VPC's own range, which the rule cannot read from a token."],
} as const;

/** It covers all below `scope`, so never give it what a user made. */
export function acknowledge(scope: IConstruct, finding: keyof typeof FINDINGS): void {
  const [rule, reason] = FINDINGS[finding];
  Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
}
