import { Duration, Token } from 'aws-cdk-lib';
import * as events from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { LOG_FOLDER, LOG_SUFFIXES } from '../../model/history/segments';
import { DEFAULT_RETENTION, type PruneJob, type Retention } from '../../model/snapshots/prune-job';
import { allow } from '../common/allow';
import { HandlerFunction } from '../common/bundles';
import { invalid } from '../common/validation';
import type { SnapshotOptions } from './options';

/** Undefined if nothing is to be pruned. `prop` is where the options were given. */
export function checkRetention(
  cluster: Construct,
  prop: string,
  { prune = true, retention: given }: Pick<SnapshotOptions, 'prune' | 'retention'>,
): Retention | undefined {
  if (!prune && given) throw invalid(cluster, `${prop}.retention`, 'set beside prune: false', 'Leave out one of them.');
  if (!prune) return undefined;
  const check = (name: keyof Retention, least: number): number => {
    const count = given?.[name] ?? DEFAULT_RETENTION[name];
    if (!Token.isUnresolved(count) && Number.isSafeInteger(count) && count >= least) return count;
    throw invalid(cluster, `${prop}.retention.${name}`, count, `Give a fixed count of snapshots, ${least} or more.`);
  };
  return { last: check('last', 1), hourly: check('hourly', 0), daily: check('daily', 0), monthly: check('monthly', 0) };
}

/** The only role that can delete a snapshot. It cannot read one, remove a pin, or delete an object's versions. */
export class SnapshotPruner extends Construct {
  public readonly function: lambda.IFunction;

  constructor(scope: Construct, id: string, bucket: s3.IBucket, job: Omit<PruneJob, 'bucket'>) {
    super(scope, id);
    const pruner = new HandlerFunction(this, 'Handler', {
      description: "cdk-etcd: removes an etcd cluster's old snapshots",
      timeout: Duration.minutes(15),
    }).function;
    this.function = pruner;
    const objects = (...suffixes: string[]): string[] =>
      suffixes.map((suffix) => bucket.arnForObjects(`${job.prefix}*Z-*${suffix}`));
    allow(pruner, ['s3:ListBucket'], [bucket.bucketArn]);
    allow(pruner, ['s3:GetObject', 's3:GetObjectRetention', 's3:GetObjectLegalHold'], objects('.json', '.pin'));
    allow(pruner, ['s3:DeleteObject'], objects('.json', '.db.zst*'));
    const { changes, roster, gap, replaced } = LOG_SUFFIXES;
    const inLog = (suffix: string): string => bucket.arnForObjects(`${job.prefix}${LOG_FOLDER}*Z-*Z${suffix}`);
    allow(pruner, ['s3:DeleteObject'], [`${changes}.zst*`, `-*${roster}.zst*`, gap, replaced].map(inLog));

    const event = events.RuleTargetInput.fromObject({ prune: { bucket: bucket.bucketName, ...job } });
    new events.Rule(this, 'Schedule', {
      schedule: events.Schedule.rate(Duration.hours(1)),
      targets: [new targets.LambdaFunction(pruner, { event })],
    });
  }
}
