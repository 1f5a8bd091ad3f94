import { Fn, Token } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as kms from 'aws-cdk-lib/aws-kms';
import * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { PORTS } from '../../model/layout';
import { invalid } from '../common/validation';
import { EtcdClusterBase } from './etcd-cluster-base';
import { EtcdClusterGrants, type OperatedResources } from './grants';

/** What an import of a cluster cannot learn from its exports. */
export interface EtcdClusterImportOptions {
  /**
   * The cluster's `encryptionKey`, which `grants.connect()` must grant too.
   *
   * @default - it has none
   */
  readonly encryptionKey?: kms.IKey;
}

/** A cluster that is defined elsewhere. These are its stack's outputs. */
export interface EtcdClusterAttributes extends EtcdClusterImportOptions {
  /** The URL for clients. */
  readonly endpoint: string;
  /** Of the members' security group. */
  readonly securityGroupId: string;
  /** The whole ARN of the client secret. It also says which account and Region the metrics are in. */
  readonly clientSecretArn: string;

  /**
   * The cluster's `metricDimension`, such as `MyStack/Etcd`.
   *
   * @default - it has no metrics
   */
  readonly metricDimension?: string;

  /**
   * The id of the cluster's stack, which is an ARN.
   *
   * @default - it cannot grant `operate`
   */
  readonly stackId?: string;

  /**
   * The name of its state bucket.
   *
   * @default - it cannot grant `operate`
   */
  readonly stateBucket?: string;

  /**
   * Where its snapshots are: `s3://bucket/prefix/`.
   *
   * @default - it cannot grant `operate`
   */
  readonly snapshotLocation?: string;
}

export class ImportedCluster extends EtcdClusterBase {
  public readonly endpoint: string;
  public readonly clientSecret: secretsmanager.ISecret;
  public readonly grants: EtcdClusterGrants;
  public readonly connections: ec2.Connections;

  constructor(
    scope: Construct,
    id: string,
    private readonly attributes: EtcdClusterAttributes,
  ) {
    const secretArn = attributes.clientSecretArn.trim();
    super(scope, id, { environmentFromArn: Token.isUnresolved(secretArn) ? undefined : secretArn });
    this.endpoint = attributes.endpoint.trim().replace(/\/+$/, '');
    if (!Token.isUnresolved(this.endpoint) && !/^https:\/\/[^/\s]+:\d+$/.test(this.endpoint)) {
      throw invalid(this, 'endpoint', attributes.endpoint, "Give the cluster's Endpoint output: https://<name>:2379.");
    }
    this.clientSecret = secretsmanager.Secret.fromSecretAttributes(this, 'Secret', {
      secretCompleteArn: secretArn,
      encryptionKey: attributes.encryptionKey,
    });
    this.grants = EtcdClusterGrants._of({ clientSecret: this.clientSecret, operated: () => this.operated() });
    const group = ec2.SecurityGroup.fromSecurityGroupId(this, 'Group', attributes.securityGroupId.trim(), {
      allowAllOutbound: false,
    });
    this.connections = new ec2.Connections({ securityGroups: [group], defaultPort: ec2.Port.tcp(PORTS.client) });
  }

  public get metricDimension(): string {
    const metricDimension = this.attributes.metricDimension?.trim();
    if (metricDimension) return metricDimension;
    throw invalid(this, 'metricDimension', undefined, 'Import the cluster with it, to use its metrics.');
  }

  private operated(): OperatedResources {
    const needed = (name: 'stackId' | 'stateBucket' | 'snapshotLocation'): string => {
      const value = this.attributes[name]?.trim();
      if (value) return value;
      throw invalid(this, name, undefined, 'Import the cluster with it, to grant operate.');
    };
    const [stack, stateBucket, location] = [needed('stackId'), needed('stateBucket'), needed('snapshotLocation')];
    const isToken = Token.isUnresolved(location);
    if (!isToken && !/^s3:\/\/[^/*?$]+[^*?$]*$/.test(location)) {
      throw invalid(this, 'snapshotLocation', location, "Give the cluster's output: s3://bucket/prefix/.");
    }
    const whole = isToken ? location : location.replace(/\/*$/, '/');
    const arn = (resource: string): string =>
      this.stack.formatArn({ service: 's3', region: '', account: '', resource });
    return {
      stack,
      stateBucket: arn(stateBucket),
      snapshotBucket: arn(Fn.select(2, Fn.split('/', whole))),
      snapshots: arn(Fn.select(1, Fn.split('s3://', whole))),
    };
  }
}

export function exportedAttributes(exportPrefix: string): EtcdClusterAttributes {
  const imported = (name: string): string => Fn.importValue(`${exportPrefix.trim()}-${name}`);
  return {
    endpoint: imported('Endpoint'),
    securityGroupId: imported('SecurityGroupId'),
    clientSecretArn: imported('ClientSecretArn'),
    metricDimension: imported('MetricDimension'),
    stackId: imported('StackId'),
    stateBucket: imported('StateBucket'),
    snapshotLocation: imported('Snapshots'),
  };
}
