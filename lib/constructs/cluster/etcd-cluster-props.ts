import type { Duration, RemovalPolicy, Size } from 'aws-cdk-lib';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as route53 from 'aws-cdk-lib/aws-route53';
import type { CertificateOptions } from '../certificates/options';
import type { MonitoringOptions } from '../monitoring/options';
import type { VpcEndpoints } from '../network/vpc-endpoints';
import type { SnapshotOptions } from '../snapshot/options';
import type { EtcdVersion } from './etcd-version';
import type { InitialData } from './initial-data';
import type { UpkeepOptions } from './upkeep-options';

/** A set of members on the same kind of machine. */
export interface EtcdNodeGroupOptions {
  /**
   * Up to 16 lower-case letters and digits, starting with a letter. Members are `<name>-0`, `<name>-1` and so on. A new
   * name is a new group, with new members.
   */
  readonly name: string;

  /**
   * How many members. The total over all groups must be odd, and at most 7.
   *
   * @default 3
   */
  readonly members?: number;

  /**
   * A Nitro instance type, x86-64 or Graviton. Changing it replaces the machines one at a time.
   *
   * @default m6i.large
   */
  readonly instanceType?: ec2.InstanceType;

  /**
   * Amazon Linux 2023, or an image built on it. One that is read from SSM, such as the CDK's "latest", is read once.
   *
   * @default - the Amazon Linux 2023 that is newest at the group's first deploy
   */
  readonly machineImage?: ec2.IMachineImage;

  /**
   * Any text, such as a date. Change it to read the image from SSM again and roll onto it.
   *
   * @default - the image stays as it was first read
   */
  readonly imageRevision?: string;

  /**
   * Shell commands that each new machine runs as root, before the agent is installed. If one fails, so does the deploy.
   * Changing them replaces the machines one at a time.
   *
   * @default - none
   */
  readonly userData?: ec2.UserData;

  /**
   * The size of each member's data volume: at least three times the quota, plus 2 GiB.
   *
   * @default - 20 GiB, or what the quota needs if that is more
   */
  readonly volumeSize?: Size;

  /**
   * Each data volume's operations a second: from 3,000 to 80,000, and at most 500 for each GiB. It changes with no restart.
   *
   * @default - 3,000 on a new volume
   */
  readonly volumeIops?: number;

  /**
   * Each data volume's MiB a second: from 125 to 2,000, and at most a quarter of `volumeIops`. It changes with no restart.
   *
   * @default - 125 on a new volume
   */
  readonly volumeThroughput?: number;

  /**
   * The key that encrypts the data volumes. It cannot change once the group is deployed.
   *
   * @default - the cluster's `encryptionKey`, or the account's default key for EBS
   */
  readonly volumeEncryptionKey?: kms.IKey;

  /**
   * Members take these subnets' zones in turn. A member cannot move once it is deployed.
   *
   * @default - the cluster's `vpcSubnets`
   */
  readonly vpcSubnets?: ec2.SubnetSelection;
}

/** Which members are exported under kube-aws's names, and for which stack. */
export interface KubeAwsExportOptions {
  /**
   * The group whose members are `Etcd0`, `Etcd1` and so on.
   *
   * @default - the only group; required if there are several
   */
  readonly nodeGroup?: string;

  /**
   * What the names start with: in kube-aws, the generated name of the etcd stack.
   *
   * @default - this stack's name
   */
  readonly stackName?: string;
}

/** How a change of `version` is carried out. */
export interface UpgradeOptions {
  /**
   * How long all members but the last must serve on a new version before the last follows. It must be at least a minute
   * less than `startTimeout`.
   *
   * @default Duration.minutes(1)
   */
  readonly soak?: Duration;

  /**
   * Lets `version` go to a lower minor, through etcd's downgrade API. That reaches no lower than 3.5.
   *
   * @default false
   */
  readonly allowDowngrade?: boolean;
}

/** The scheduled proof that the newest snapshot restores. */
export interface RestoreDrillOptions {
  /**
   * Whether there are drills. They need a key that members can decrypt with.
   *
   * @default - true, unless snapshots are encrypted to age public keys alone
   */
  readonly enabled?: boolean;

  /**
   * The time between drills, from 1 minute to 31 days.
   *
   * @default Duration.days(1)
   */
  readonly every?: Duration;
}

/** Properties of an `EtcdCluster`. */
export interface EtcdClusterProps {
  /** The VPC to run in. It needs DNS support and DNS host names, as the CDK's have. */
  readonly vpc: ec2.IVpc;

  /** The release of etcd to run. Changing it upgrades the members in place, one at a time. */
  readonly version: EtcdVersion;

  /**
   * How a change of `version` is carried out.
   *
   * @default - a minute's soak, and no downgrades
   */
  readonly upgrades?: UpgradeOptions;

  /**
   * Releases to use where another than `version` is needed: on the way to it, or to restore for 3.4.26, 3.5.9 and older.
   *
   * @default - those with a built-in checksum, from the site that `version` comes from
   */
  readonly extraReleases?: EtcdVersion[];

  /**
   * What the cluster starts with: a snapshot, a copy of a running etcd, or another cluster's backups to stand by for. It never
   * touches the data of a cluster that serves clients.
   *
   * @default - nothing
   */
  readonly initialData?: InitialData;

  /**
   * The subnets for groups that name none. They need a route to AWS's APIs, or `vpcEndpoints`.
   *
   * @default - the VPC's private subnets
   */
  readonly vpcSubnets?: ec2.SubnetSelection;

  /**
   * How members in subnets with no NAT reach AWS.
   *
   * @default - no endpoints are added
   */
  readonly vpcEndpoints?: VpcEndpoints;

  /**
   * The members and their machines.
   *
   * @default - one group, `a`, of three members
   */
  readonly nodeGroups?: EtcdNodeGroupOptions[];

  /**
   * How large the database may grow.
   *
   * @default Size.gibibytes(2)
   */
  readonly quota?: Size;

  /**
   * The time between the leader's heartbeats.
   *
   * @default Duration.millis(100)
   */
  readonly heartbeatInterval?: Duration;

  /**
   * How long a follower waits for a heartbeat before it calls an election: at least five heartbeats.
   *
   * @default Duration.seconds(1)
   */
  readonly electionTimeout?: Duration;

  /**
   * More of etcd's flags, such as `{ 'max-txn-ops': '256' }`. One that etcd has renamed is spelled to suit each version.
   *
   * @default - none
   */
  readonly extraFlags?: Record<string, string>;

  /**
   * The scheduled proof that the newest snapshot restores.
   *
   * @default - daily, where members can decrypt
   */
  readonly restoreDrill?: RestoreDrillOptions;

  /**
   * How the cluster is backed up.
   *
   * @default - every 30 minutes, encrypted with a new KMS key
   */
  readonly snapshots?: SnapshotOptions;

  /**
   * Where the certificates come from, and how a CA is rotated.
   *
   * @default - two CAs that the cluster makes for itself
   */
  readonly certificates?: CertificateOptions;

  /**
   * Whether `clientSecret` lets anybody in. Turning it off is for good. That turns etcd's auth on, and restarts the members in turn.
   *
   * @default true
   */
  readonly sharedClient?: boolean;

  /**
   * Encrypts all that the cluster makes: volumes, root volumes, secrets, buckets, logs and snapshots. A part that is
   * given a key of its own keeps that.
   *
   * @default - AWS's own keys, and a new one for snapshots
   */
  readonly encryptionKey?: kms.IKey;

  /**
   * How the members look after the database.
   *
   * @default - an hour of history, defragmentation when it pays, and a comparison of the members' data every hour
   */
  readonly upkeep?: UpkeepOptions;

  /**
   * The cluster's logs, alarms and dashboard.
   *
   * @default - a month of logs, a dashboard, and alarms to a new topic
   */
  readonly monitoring?: MonitoringOptions;

  /**
   * The name that clients use. It cannot change once it is deployed.
   *
   * @default - `<stack and construct>` in `hostedZone`, or in `etcd.internal`
   */
  readonly dnsName?: string;

  /**
   * The zone that gets the record for `dnsName`.
   *
   * @default - a private zone for that name alone
   */
  readonly hostedZone?: route53.IHostedZone;

  /**
   * The members' role, which EC2 must be able to assume. It is granted what they need, the CAs' keys included, so use it
   * for nothing else.
   *
   * @default - a new role
   */
  readonly role?: iam.IRole;

  /**
   * The members' security group. The rules that they need are added to it. It is exported, so choose it before the first deploy.
   *
   * @default - a new group, which admits only members
   */
  readonly securityGroup?: ec2.ISecurityGroup;

  /**
   * What the names of the cluster's exports start with, as in `<prefix>-Endpoint`.
   *
   * @default - `<stack name>-<this construct's path in the stack>`
   */
  readonly exportPrefix?: string;

  /**
   * Exports each member's address as `<exportPrefix>-Member-<member>-PrivateIP`. A member whose address is imported can
   * be removed only after `cdk-etcd exports sync`.
   *
   * @default false
   */
  readonly exportMemberAddresses?: boolean;

  /**
   * Exports members' addresses as kube-aws did: `<stack>-Etcd0PrivateIP` and so on.
   *
   * @default - no such exports
   */
  readonly kubeAwsExports?: KubeAwsExportOptions;

  /**
   * What becomes of the data when the cluster is deleted. With `DESTROY`, nothing that the cluster made is left. With any
   * other, the snapshot bucket, its key, the CAs and the logs are kept, and EBS keeps a snapshot of each volume.
   *
   * @default RemovalPolicy.RETAIN
   */
  readonly removalPolicy?: RemovalPolicy;

  /**
   * Turns on the stack's termination protection, so that `cdk destroy` fails before it deletes anything. A deploy that
   * takes the cluster, or a member, out of the stack then keeps its volumes.
   *
   * @default false
   */
  readonly deletionProtection?: boolean;

  /**
   * How long a member may take to boot, or to catch up, before the deploy fails. From 2 to 55 minutes.
   *
   * @default Duration.minutes(10)
   */
  readonly startTimeout?: Duration;

  /**
   * Lets a deploy replace machines or change members while a member is down. That can cost the cluster its quorum, so
   * set it only for the deploy that is the cure.
   *
   * @default false
   */
  readonly allowUnhealthyChanges?: boolean;
}
