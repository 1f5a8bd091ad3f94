import { Duration, Stack, type RemovalPolicy } from 'aws-cdk-lib';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type * as sns from 'aws-cdk-lib/aws-sns';
import type { Construct, IDependable } from 'constructs';
import type { Proposal } from '../../model/deploy/change-check';
import { endpointOf, PORTS } from '../../model/layout';
import type { DesiredCluster } from '../../model/state/spec';
import { Certificates } from '../certificates/certificates';
import type { CertificateOptions } from '../certificates/options';
import type { EtcdClientOptions } from '../clients/client-options';
import { ClusterClients, type ClientParts } from '../clients/cluster-clients';
import type { EtcdClient } from '../clients/etcd-client';
import { HandlerFunction } from '../common/bundles';
import { ScratchBucket } from '../common/scratch-bucket';
import { requireKeyItself } from '../common/validation';
import { EtcdNodeGroup } from '../members/etcd-node-group';
import type { ClusterParts } from '../members/member';
import { warnIfOneZoneHoldsQuorum } from '../members/zones';
import { ClusterMonitoring } from '../monitoring/cluster-monitoring';
import { ClusterConnections } from '../network/cluster-connections';
import { ClusterNetwork } from '../network/cluster-network';
import { addDnsRecord } from '../network/dns';
import { servicesCalled } from '../network/endpoint-services';
import { SnapshotStore } from '../snapshot/store';
import { DeploySteps } from './deploy-steps';
import { encryptParts } from './encryption-key';
import { EtcdClusterBase, type IEtcdCluster } from './etcd-cluster-base';
import type { EtcdClusterProps } from './etcd-cluster-props';
import { etcdSettings } from './etcd-settings';
import { EtcdClusterGrants } from './grants';
import {
  exportedAttributes,
  ImportedCluster,
  type EtcdClusterAttributes,
  type EtcdClusterImportOptions,
} from './imported-cluster';
import { addClusterOutputs } from './outputs';
import { memberRole, permitHandler, permitMembers, permitTermination } from './permissions';
import { Removal } from './removal';
import { guardAgainstRenaming } from './rename-guard';
import { clusterSettings, drillSeconds } from './settings';
import { upkeepConfig } from './upkeep-config';

const CLUSTER_MARK = Symbol.for('cdk-etcd.EtcdCluster');

/** An etcd cluster on EC2, with mutual TLS and encrypted snapshots. */
export class EtcdCluster extends EtcdClusterBase implements iam.IGrantable {
  /** A cluster that is defined elsewhere, for its clients. */
  public static fromClusterAttributes(scope: Construct, id: string, attrs: EtcdClusterAttributes): IEtcdCluster {
    return new ImportedCluster(scope, id, attrs);
  }

  /** The same by its exports, in this account and Region. `exportPrefix` is the cluster's, such as `MyStack-Etcd`. */
  public static fromExports(
    scope: Construct,
    id: string,
    exportPrefix: string,
    options: EtcdClusterImportOptions = {},
  ): IEtcdCluster {
    return new ImportedCluster(scope, id, { ...exportedAttributes(exportPrefix), ...options });
  }

  /** Whether this is an `EtcdCluster`, also of another copy of this library. */
  public static isEtcdCluster(x: unknown): x is EtcdCluster {
    return typeof x === 'object' && x !== null && CLUSTER_MARK in x;
  }

  /** The private DNS name, which resolves to every member. */
  public readonly dnsName: string;
  /** The URL for clients: `https://<dnsName>:2379`. */
  public readonly endpoint: string;
  /** Each member's URL for clients, by its address. The list changes when members do. */
  public readonly endpoints: string[];
  /** Give this to another cluster as its `certificates`, so that one CA and one client certificate serve both. */
  public readonly sharedCertificates: CertificateOptions;
  /** The members' security group, with the client port as its default. It starts closed. */
  public readonly connections: ec2.Connections;
  /** The permissions that the cluster can give. */
  public readonly grants: EtcdClusterGrants;
  /** JSON with `ca`, `cert` and `key`, each in PEM. */
  public readonly clientSecret: secretsmanager.ISecret;
  /** The value of the metrics' dimension `Cluster`: `<stack name>/<this construct's path in the stack>`. */
  public readonly metricDimension: string;
  /** The members' role. */
  public readonly role: iam.IRole;
  /** The same, so that the cluster can be given to a grant. */
  public readonly grantPrincipal: iam.IPrincipal;
  /** The node groups, in order of name. */
  public readonly nodeGroups: EtcdNodeGroup[];
  /** The bucket that holds the snapshots. By default it outlives the stack. */
  public readonly snapshotBucket: s3.IBucket;
  /** Where the snapshots are: `s3://bucket/prefix/`. */
  public readonly snapshotLocation: string;
  /** Depend on this to be created only once the cluster has quorum and its name resolves. */
  public readonly ready: IDependable;
  /** What the agents and etcd log. */
  public readonly logGroup: logs.ILogGroup;
  /** The alarms. The construct id of each is its name in the runbook. */
  public readonly alarms: cloudwatch.Alarm[];
  /** Where the alarms go, unless there are none. Subscribe to it, or nobody hears of them. */
  public readonly alarmTopic?: sns.ITopic;
  /** The dashboard, unless it is turned off. */
  public readonly dashboard?: cloudwatch.Dashboard;
  private readonly removal: Removal;
  private readonly ports: ClusterConnections;
  private readonly clients: ClusterClients;
  private readonly clientParts: ClientParts;

  constructor(scope: Construct, id: string, props: EtcdClusterProps) {
    super(scope, id);
    Object.defineProperty(this, CLUSTER_MARK, { value: true });
    const settings = clusterSettings(this, props);
    const { clusterName, dnsName, startTimeout } = settings;
    this.dnsName = dnsName;
    this.endpoint = endpointOf(settings);
    this.metricDimension = `${Stack.of(this).stackName}/${clusterName}`;

    const { encryptionKey } = props;
    if (encryptionKey) requireKeyItself(this, 'encryptionKey', encryptionKey);
    guardAgainstRenaming(this);

    // What all members share.
    const { function: handler, logGroup: handlerLog } = new HandlerFunction(this, 'Handler', {
      description: "cdk-etcd: an etcd cluster's custom resources",
      timeout: Duration.minutes(15),
    });
    const role = memberRole(this, props.role);
    const state = new ScratchBucket(this, 'State', handler, encryptionKey);
    permitMembers(role, state.bucket);
    permitHandler(handler, state.bucket);
    const upkeep = upkeepConfig(this, props.upkeep);
    if (upkeep.replacesHungMachines) permitTermination(role, state.bucket);
    const shared = { handler, members: role, state: state.bucket, clusterName, dnsName, encryptionKey };
    const network = new ClusterNetwork(this, 'Network', props.vpc, props.securityGroup);
    const certificates = new Certificates(this, 'Certificates', props.certificates ?? {}, shared);
    this.clients = new ClusterClients(this, props);
    this.sharedCertificates = certificates.shared(this.clients.declared);
    const snapshots = new SnapshotStore(this, 'Snapshots', props.snapshots ?? {}, shared);
    const monitoring = new ClusterMonitoring(this, 'Monitoring', props.monitoring ?? {}, role);
    const steps = new DeploySteps(this, { state, handler, role, startTimeout });

    // The members.
    const parts: ClusterParts = {
      vpc: props.vpc,
      stateBucketName: state.bucket.bucketName,
      securityGroup: network.securityGroup,
      role,
      instanceProfileArn: new iam.CfnInstanceProfile(this, 'MemberProfile', { roles: [role.roleName] }).attrArn,
      handler,
      machinesWaitAddress: steps.machines.waitAddress,
      signalTimeout: settings.signalTimeout,
      encryptionKey,
    };
    this.nodeGroups = settings.nodeGroups.map((group) => EtcdNodeGroup._create(this, group, settings.quota, parts));
    const members = this.nodeGroups.flatMap((group) => group._members);
    warnIfOneZoneHoldsQuorum(this, members);

    // What a deploy asks of them.
    const architectures = [...new Set(this.nodeGroups.map((group) => group._architecture))].sort();
    const versions = [props.version, ...(props.extraReleases ?? [])];
    const proposal: Proposal = {
      dnsName,
      version: props.version.version,
      releases: versions.flatMap((version) => architectures.map((each) => version._release(each))),
      releaseSite: props.version._site,
      settings: { ...etcdSettings(this, props, settings.quota), ...certificates.settings },
      members: members.map((member) => member.proposal),
    };
    const request: DesiredCluster = {
      ...proposal,
      clusterName,
      members: members.map((member) => member.spec),
      authorities: certificates.authorities,
      snapshots: snapshots.config,
      upkeep,
      monitoring: monitoring.config,
      clients: this.clients.declaration,
      soakSeconds: settings.soakSeconds,
      drillEverySeconds: drillSeconds(this, props.restoreDrill, snapshots.config.encryption),
      ...props.initialData?._bind({
        scope: this,
        members: role,
        network,
        ownKeys: snapshots.config.encryption,
        version: proposal.version,
        extraFlags: proposal.settings.extraFlags,
      }),
    };
    const subnets = members.map((member) => member.subnet);
    const prerequisites = [network.memberRules, ...network.reach(servicesCalled(request), subnets, props.vpcEndpoints)];
    steps.arrange(props, { proposal, request, members, certificates, prerequisites });

    // What clients and operators see. The record follows the gate, so that it names a member only once it serves.
    const addresses = members.map((member) => member.spec.address);
    const record = addDnsRecord(this, props, dnsName, addresses);
    record.node.addDependency(steps.gate);
    this.ready = record;
    this.endpoints = addresses.map((address) => endpointOf({ dnsName: address }));
    this.connections = this.ports = new ClusterConnections(this, network.securityGroup);
    const onGrant = (grantee: iam.IGrantable): void => this.ports.noteGrant(grantee);
    this.clientSecret = certificates.clientSecret;
    const operated = {
      stack: this.stack.stackId,
      stateBucket: state.bucket.bucketArn,
      snapshotBucket: snapshots.bucket.bucketArn,
      snapshots: snapshots.bucket.arnForObjects(snapshots.config.prefix),
    };
    this.grants = EtcdClusterGrants._of({ clientSecret: this.clientSecret, operated: () => operated, onGrant });
    this.clientParts = { ...shared, renewal: certificates.renewal, ready: record, onGrant };
    this.grantPrincipal = this.role = role;
    this.snapshotBucket = snapshots.bucket;
    this.snapshotLocation = snapshots.location;
    this.logGroup = monitoring.logGroup;
    const { memberLifetime, renewal } = certificates;
    const watchers = monitoring.watch(
      { request, startTimeout, memberLifetime, renewal, pruner: snapshots.pruner, copies: snapshots.copies },
      record,
    );
    this.alarms = watchers.alarms;
    this.alarmTopic = watchers.alarmTopic;
    this.dashboard = watchers.dashboard;
    const { securityGroupId } = network.securityGroup;
    addClusterOutputs(this, props, settings, { securityGroupId, stateBucket: state.bucket.bucketName });
    const copyBuckets = snapshots.copies.map(({ bucket }) => bucket.bucketArn);
    encryptParts(this, role, [operated.stateBucket, operated.snapshotBucket, ...copyBuckets], encryptionKey);
    const ownLogs = props.monitoring?.logGroup ? [handlerLog] : [monitoring.logGroup, handlerLog];
    this.removal = new Removal(this, props.snapshots ?? {}, { state, snapshots: snapshots.bucket }, ownLogs);
    if (props.deletionProtection) this.removal.protect();
    if (props.removalPolicy) this.applyRemovalPolicy(props.removalPolicy);
  }

  /** A client with its own secret, certificate and rights. The first that is not an admin turns etcd's auth on. */
  public addClient(name: string, options: EtcdClientOptions): EtcdClient {
    return this.clients.add(name, options, this.clientParts);
  }

  public override allowMetricsFrom(peer: ec2.IConnectable): void {
    this.ports.open(peer, ec2.Port.tcp(PORTS.metrics), "etcd's metrics");
  }

  /** The same as the prop `removalPolicy`. */
  public override applyRemovalPolicy(policy: RemovalPolicy): void {
    this.removal.apply(policy);
  }

  /** Adds a statement to the members' role, such as one that `userData` or an encryption provider needs. */
  public addToRolePolicy(statement: iam.PolicyStatement): void {
    this.role.addToPrincipalPolicy(statement);
  }
}
