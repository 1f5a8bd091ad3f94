// Kubernetes's two clusters in one stack: one for its objects, and a cheaper one for its events.
import { App, Duration, RemovalPolicy, Size, Stack, Validations } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, EtcdVersion } from 'cdk-etcd';

// The cdk.json of a new app sets this.
const context = { '@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig': true };
export const app = new App({ context });
const stack = new Stack(app, 'Kubernetes', {
  env: { account: process.env.CDK_DEFAULT_ACCOUNT, region: process.env.CDK_DEFAULT_REGION },
});
const vpc = new ec2.Vpc(stack, 'Vpc', { flowLogs: { All: {} } });
const version = EtcdVersion.V3_6_14;

const main = new EtcdCluster(stack, 'Main', {
  vpc,
  version,
  quota: Size.gibibytes(8),
  // The API server compacts for itself.
  upkeep: { autoCompaction: false },
});

const events = new EtcdCluster(stack, 'Events', {
  vpc,
  version,
  // The API server has one CA and one certificate for both.
  certificates: main.sharedCertificates,
  nodeGroups: [{ name: 'a', instanceType: new ec2.InstanceType('m6a.large') }],
  upkeep: { autoCompaction: false },
  // Events last an hour, so they are not worth a change log or a final copy.
  snapshots: { every: Duration.hours(6), changeLog: { enabled: false } },
  removalPolicy: RemovalPolicy.DESTROY,
  monitoring: { alarmTopic: main.alarmTopic },
});

// Use your own image, on which the service kube-apiserver reads /etc/kubernetes/etcd.env.
const controlPlane = new autoscaling.AutoScalingGroup(stack, 'ControlPlane', {
  vpc,
  instanceType: new ec2.InstanceType('m6i.large'),
  machineImage: ec2.MachineImage.latestAmazonLinux2023(),
  blockDevices: [{ deviceName: '/dev/xvda', volume: autoscaling.BlockDeviceVolume.ebs(30, { encrypted: true }) }],
});
controlPlane.node.addDependency(events.ready);
for (const cluster of [main, events]) cluster.connections.allowDefaultPortFrom(controlPlane);

const directory = '/etc/kubernetes/pki/cdk-etcd';
main.addClient('kubernetes', { admin: true }).installOn(controlPlane, {
  directory,
  onCaChange: ['systemctl', 'try-restart', 'kube-apiserver'],
});
const flags = [
  `--etcd-servers=${main.endpoint}`,
  `--etcd-servers-overrides=/events#${events.endpoint}`,
  `--etcd-cafile=${directory}/ca.pem`,
  `--etcd-certfile=${directory}/cert.pem`,
  `--etcd-keyfile=${directory}/key.pem`,
];
controlPlane.userData.addCommands(
  `echo 'ETCD_FLAGS="${flags.join(' ')}"' > /etc/kubernetes/etcd.env`,
  'systemctl enable --now kube-apiserver',
);

Validations.of(controlPlane).acknowledge(
  { id: 'AwsSolutions-IAM5', reason: "It downloads cdk-etcd's agent, whose name changes with each release." },
  { id: 'AwsSolutions-AS3', reason: 'Scaling notifications are left to your own app.' },
);
