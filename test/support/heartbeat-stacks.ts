import type { Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';

const AMAZON_LINUX = '/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64';

/** A plain `AWS::EC2::Instance`, in the smallest VPC there is. */
export function workerInstance(stack: Stack, props: Partial<ec2.InstanceProps> = {}): ec2.Instance {
  const subnetConfiguration = [{ name: 'Isolated', subnetType: ec2.SubnetType.PRIVATE_ISOLATED }];
  return new ec2.Instance(stack, 'Worker', {
    vpc: new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, subnetConfiguration }),
    instanceType: new ec2.InstanceType('t3.small'),
    machineImage: ec2.MachineImage.fromSsmParameter(AMAZON_LINUX),
    userDataCausesReplacement: true,
    ...props,
  });
}

export function workerAddressIn(userData: string): string {
  return /CDK_ETCD_WAIT='(.*)'/.exec(userData)![1]!;
}
