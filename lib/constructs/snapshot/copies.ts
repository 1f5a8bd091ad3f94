import { Stack, Token } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { canDecrypt } from '../../model/snapshots/can-decrypt';
import type { CopyConfig, SnapshotConfig } from '../../model/snapshots/config';
import { invalid } from '../common/validation';
import type { SnapshotEncryption } from './encryption';
import { checkKeys, checkPrefix, permitAdding } from './location';
import type { SnapshotCopy } from './options';
import { checkRetention, SnapshotPruner } from './pruner';

const NAME = /^[a-z0-9][a-z0-9-]{0,19}$/;

interface Parts {
  readonly cluster: Construct;
  readonly clusterName: string;
  readonly state: s3.IBucket;
  readonly members: iam.IGrantable;
  readonly handler: lambda.IFunction;
  /** The snapshots' own location, and its keys. */
  readonly own: SnapshotConfig;
  readonly keys: readonly SnapshotEncryption[];
}

export interface BoundCopy {
  readonly config: CopyConfig;
  readonly bucket: s3.IBucket;
  readonly pruner?: lambda.IFunction;
}

export function addCopies(scope: Construct, copies: readonly SnapshotCopy[], parts: Parts): BoundCopy[] {
  const placeOf = ({ bucket, prefix }: { bucket: string; prefix: string }): string =>
    JSON.stringify(Stack.of(scope).resolve(`${bucket}/${prefix}`));
  const places = [placeOf(parts.own)];
  return copies.map((copy, index) => {
    const prop = `snapshots.copies[${index}]`;
    if (!NAME.test(copy.name) || copies.findIndex(({ name }) => name === copy.name) < index) {
      const fix = 'Give each copy its own, of up to 20 lower-case letters, digits and dashes.';
      throw invalid(parts.cluster, `${prop}.name`, copy.name, fix);
    }
    const bound = addCopy(new Construct(scope, `Copy-${copy.name}`), prop, copy, parts);
    if (places.includes(placeOf(bound.config))) {
      throw invalid(parts.cluster, prop, 'in a folder that is already in use', 'Give it another bucket or prefix.');
    }
    places.push(placeOf(bound.config));
    return bound;
  });
}

function addCopy(scope: Construct, prop: string, copy: SnapshotCopy, parts: Parts): BoundCopy {
  const { cluster, members, handler } = parts;
  const { name, bucket } = copy;
  const stack = Stack.of(scope);
  const prefix =
    copy.prefix === undefined
      ? `${stack.region}/${stack.stackName}/${parts.clusterName}/`
      : checkPrefix(cluster, `${prop}.prefix`, copy.prefix);
  const retention = checkRetention(cluster, prop, copy);
  const configs = copy.encryption?.flatMap((key) => key._bind(members, { scope, handler }));
  const encryption = configs && checkKeys(cluster, `${prop}.encryption`, configs);
  if (encryption && !parts.own.encryption.some(canDecrypt)) {
    const fix = 'Members cannot open the snapshots, to give them other keys. Leave it out, and the copy keeps theirs.';
    throw invalid(cluster, `${prop}.encryption`, 'set while snapshots have only age keys', fix);
  }
  if (!(copy.encryption ?? parts.keys).some((key) => outlasts(key, stack, bucket))) {
    const fix =
      "The copy could not be opened once the cluster's Region or account was gone. " +
      "Give an age key, or a KMS key or a secret by its literal ARN in the copy's Region or account, in a stack with an env.";
    throw invalid(cluster, `${prop}.encryption`, 'without a key that is kept elsewhere', fix);
  }

  permitAdding(members, bucket, prefix);
  const job = retention && { region: bucket.env.region, prefix, owner: parts.state.bucketName, retention };
  return {
    config: { name, bucket: bucket.bucketName, region: bucket.env.region, prefix, encryption, retention },
    bucket,
    pruner: job && new SnapshotPruner(scope, 'Pruner', bucket, job).function,
  };
}

/** Another account is enough only for a copy that stays in the Region. */
function outlasts(key: SnapshotEncryption, stack: Stack, bucket: s3.IBucket): boolean {
  const place = key._keptIn(stack);
  if (!place) return true;
  // What only a deploy can tell may well be the same.
  const differs = (a: string, b: string): boolean => a !== b && !Token.isUnresolved(a) && !Token.isUnresolved(b);
  return (
    differs(place.region, stack.region) || (differs(place.account, stack.account) && bucket.env.region === stack.region)
  );
}
