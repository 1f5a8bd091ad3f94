import { App, Stack, type StackProps } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, EtcdVersion, type EtcdClusterProps } from '../../lib';

export const ENV = { account: '123456789012', region: 'us-east-1' };

type Props = Partial<EtcdClusterProps>;

export function newCluster(props: Props | ((stack: Stack) => Props) = {}, stackProps: StackProps = { env: ENV }) {
  const stack = new Stack(new App(), 'Main', stackProps);
  const defaults = { vpc: new Vpc(stack, 'Vpc'), version: EtcdVersion.of('3.6.14') };
  const cluster = new EtcdCluster(stack, 'Etcd', {
    ...defaults,
    ...(typeof props === 'function' ? props(stack) : props),
  });
  return { stack, cluster };
}

export function templateOf(...args: Parameters<typeof newCluster>): Template {
  return Template.fromStack(newCluster(...args).stack);
}

/** The template, less the use of KMS that S3 makes for a bucket's objects. `storage.test.ts` checks that. */
export function withoutBucketKeys(template: Template): Template {
  const isForBuckets = (statement: any) => statement?.Condition?.StringLike?.['kms:EncryptionContext:aws:s3:arn'];
  const filter = (key: string, value: any) =>
    key === 'Statement' ? value.filter((each: any) => !isForBuckets(each)) : value;
  return Template.fromString(JSON.stringify(template.toJSON(), filter));
}
