// A cluster for Patroni, which logs in with a password and can touch only its own keys.
import { App, Stack, Validations } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, EtcdVersion } from 'cdk-etcd';

// The cdk.json of a new app sets this.
const context = { '@aws-cdk/aws-autoscaling:generateLaunchTemplateInsteadOfLaunchConfig': true };
export const app = new App({ context });
const stack = new Stack(app, 'Patroni', {
  env: { account: process.env.CDK_DEFAULT_ACCOUNT, region: process.env.CDK_DEFAULT_REGION },
});
const vpc = new ec2.Vpc(stack, 'Vpc', { flowLogs: { All: {} } });
const etcd = new EtcdCluster(stack, 'Etcd', { vpc, version: EtcdVersion.V3_6_14, sharedClient: false });

// Use your own image, with the user postgres and a service patroni that runs /etc/patroni/start.
const databases = new autoscaling.AutoScalingGroup(stack, 'Databases', {
  vpc,
  instanceType: new ec2.InstanceType('m6i.large'),
  machineImage: ec2.MachineImage.latestAmazonLinux2023(),
  blockDevices: [{ deviceName: '/dev/xvda', volume: autoscaling.BlockDeviceVolume.ebs(100, { encrypted: true }) }],
  minCapacity: 2,
});
etcd.connections.allowDefaultPortFrom(databases);

const directory = '/etc/patroni/etcd';
// /service/ is Patroni's default namespace.
etcd.addClient('patroni', { readWrite: ['/service/'], password: true }).installOn(databases, {
  directory,
  owner: 'postgres',
  onChange: ['systemctl', 'try-restart', 'patroni'],
});
databases.userData.addCommands(
  `cat > /etc/patroni/start <<'END'
#!/bin/sh
# With PATRONI_ETCD3_URL in their place, Patroni would drop the name and the password.
export PATRONI_ETCD3_PROTOCOL=https
export PATRONI_ETCD3_HOST=${etcd.dnsName}:2379
export PATRONI_ETCD3_CACERT=${directory}/ca.pem
export PATRONI_ETCD3_CERT=${directory}/cert.pem
export PATRONI_ETCD3_KEY=${directory}/key.pem
export PATRONI_ETCD3_USERNAME="$(cat ${directory}/username)"
export PATRONI_ETCD3_PASSWORD="$(cat ${directory}/password)"
exec patroni /etc/patroni/patroni.yml
END`,
  'chmod 755 /etc/patroni/start',
  'systemctl enable --now patroni',
);

Validations.of(databases).acknowledge(
  { id: 'AwsSolutions-IAM5', reason: "It downloads cdk-etcd's agent, whose name changes with each release." },
  { id: 'AwsSolutions-AS3', reason: 'Scaling notifications are left to your own app.' },
);
