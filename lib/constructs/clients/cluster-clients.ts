import { CustomResource, Lazy, RemovalPolicy } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import { CfnSecret, Secret, type ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct, IDependable } from 'constructs';
import type { DeclaredClient, DeclaredClients } from '../../model/clients/config';
import { RESOURCE_TYPES } from '../../model/layout';
import { minorOf } from '../../model/upgrades/version';
import type { EtcdClusterProps } from '../cluster/etcd-cluster-props';
import { acknowledge } from '../common/acknowledgements';
import { allow } from '../common/allow';
import { invalid } from '../common/validation';
import type { EtcdClientOptions } from './client-options';
import { declarationOf } from './declaration';
import { EtcdClient } from './etcd-client';

/** Each adds to three policies, whose size IAM limits. */
const MOST_CLIENTS = 30;

export interface ClientParts {
  readonly handler: lambda.IFunction;
  readonly renewal: lambda.IFunction;
  readonly members: iam.IGrantable;
  readonly state: s3.IBucket;
  readonly encryptionKey?: kms.IKey;
  readonly ready: IDependable;
  readonly onGrant: (grantee: iam.IGrantable) => void;
}

/** The named clients of one cluster. They are added after its spec has been made. */
export class ClusterClients {
  /** For the spec. It resolves to nothing for a cluster that says nothing of clients. */
  public readonly declaration = Lazy.any({ produce: () => this.declared() }) as unknown as DeclaredClients;
  private readonly own: DeclaredClient[] = [];
  /** Those of the cluster whose CA this one shares. */
  private readonly hosts: (() => DeclaredClients | undefined)[];

  constructor(
    private readonly cluster: Construct,
    private readonly props: EtcdClusterProps,
  ) {
    const { authority, alsoTrust = [] } = props.certificates ?? {};
    this.hosts = [...new Set([authority, ...alsoTrust].flatMap((each) => each?._sharing?.clients ?? []))];
    cluster.node.addValidation({ validate: () => this.contradictions() });
  }

  public add(name: string, options: EtcdClientOptions, parts: ClientParts): EtcdClient {
    const declaration = declarationOf(this.cluster, name, options);
    const refuse = (fix: string): Error => invalid(this.cluster, "a client's name", name, fix);
    if (this.own.some((client) => client.name === name)) throw refuse('Another client has it. Give each its own.');
    if (this.own.length >= MOST_CLIENTS) throw refuse(`A cluster has at most ${MOST_CLIENTS} clients.`);
    // The other cluster would let it in, and know nothing of its limits or its end.
    if (this.hosts.length > 0) throw refuse('This cluster shares the CA of another. Add the client to that one.');

    const makeSecret = (scope: Construct): ISecret => {
      const { handler, renewal, members, encryptionKey } = parts;
      const description = `cdk-etcd: the credentials of the client '${name}'`;
      const secret = new CfnSecret(scope, 'Secret', { description, kmsKeyId: encryptionKey?.keyArn });
      secret.applyRemovalPolicy(RemovalPolicy.DESTROY);
      acknowledge(secret, 'clientSecret');
      for (const writer of [handler, renewal])
        allow(writer, ['secretsmanager:GetSecretValue', 'secretsmanager:PutSecretValue'], [secret.ref]);
      if (options.password) allow(members, ['secretsmanager:GetSecretValue'], [secret.ref]);
      const client = { ...declaration, secretArn: secret.ref };
      this.own.push(client);
      const issuer = new CustomResource(scope, 'Issuer', {
        resourceType: RESOURCE_TYPES.client,
        serviceToken: handler.functionArn,
        properties: { bucket: parts.state.bucketName, client },
      });
      issuer.node.addDependency(parts.ready);
      return Secret.fromSecretAttributes(scope, 'Issued', { secretCompleteArn: issuer.ref, encryptionKey });
    };
    return EtcdClient._create(this.cluster, name, makeSecret, parts.onGrant);
  }

  public readonly declared = (): DeclaredClients | undefined => {
    const theirs = this.hosts.flatMap((host) => host() ?? []);
    const isOff = this.props.sharedClient === false || theirs.some(({ shared }) => shared === 'off');
    const guests =
      this.hosts.length > 0 ? theirs.flatMap((each) => [...each.named, ...(each.guests ?? [])]) : undefined;
    // In order of name, so that the order in which they are added changes nothing.
    const named = [...this.own].sort((a, b) => (a.name < b.name ? -1 : 1));
    return named.length > 0 || guests || isOff ? { named, guests, shared: isOff ? 'off' : 'on' } : undefined;
  };

  private contradictions(): string[] {
    if (!this.declared()) return [];
    const { version, extraFlags = {} } = this.props;
    const subject = 'Named clients, sharedCertificates and sharedClient: false';
    return [
      ...(minorOf(version.version) < 5
        ? [`${subject} need etcd 3.5 or later: 3.4 cannot be upgraded with auth on.`]
        : []),
      ...(Object.keys(extraFlags).some((flag) => /client.crl.file/i.test(flag))
        ? [`${subject} are revoked through client-crl-file. Take that out of extraFlags.`]
        : []),
    ];
  }
}
