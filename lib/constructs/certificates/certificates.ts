import { createHash } from 'node:crypto';
import { Annotations, ArnFormat, CustomResource, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import * as events from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import { DEFAULT_AUTHORITY, DEFAULT_LIFETIME_DAYS } from '../../model/certificates/defaults';
import type { Authorities, NamedAuthority } from '../../model/certificates/trust';
import type { DeclaredClients } from '../../model/clients/config';
import { RESOURCE_TYPES, STATE_KEYS } from '../../model/layout';
import type { Settings } from '../../model/state/spec';
import { acknowledge } from '../common/acknowledgements';
import { allow, allowReadingSecret, allowViaSecretsManager } from '../common/allow';
import { HandlerFunction } from '../common/bundles';
import { invalid, secondsWithin } from '../common/validation';
import { CertificateAuthority, type CertificateOptions } from './options';

interface Parts {
  readonly handler: lambda.IFunction;
  readonly members: iam.IGrantable;
  readonly state: s3.IBucket;
  readonly clusterName: string;
  readonly dnsName: string;
  readonly encryptionKey?: kms.IKey;
}

const CLIENT_SECRET_ID = 'Client';
const READ = 'secretsmanager:GetSecretValue';
const WRITE = 'secretsmanager:PutSecretValue';
/** Each adds to three policies, whose size IAM limits. */
const MOST_ALSO_TRUSTED = 3;

/** The CAs and the client certificate. The secrets start empty and handlers fill them, so no key is in a template. */
export class Certificates extends Construct {
  public readonly authorities: Authorities;
  /** What etcd reads only as it starts. */
  public readonly settings: Partial<Settings>;
  public readonly clientSecret: secretsmanager.ISecret;
  public readonly memberLifetime: Duration;
  /** Runs every hour. It fails when it cannot renew the client secret, or a CA is unreadable or about to expire. */
  public readonly renewal: lambda.IFunction;
  /** The secret of each CA for clients, the signer's first. */
  private readonly kept: { name: string; secret: secretsmanager.ISecret; issuer: Construct }[] = [];

  constructor(
    scope: Construct,
    id: string,
    private readonly options: CertificateOptions,
    private readonly parts: Parts,
  ) {
    super(scope, id);
    const { authority = CertificateAuthority.generated() } = options;
    // In order of name, so that the order in which they are listed restarts nothing.
    const others = [...(options.alsoTrust ?? [])].sort((a, b) => (a.name < b.name ? -1 : 1));
    const trusted = checkNames(scope, authority, others);
    this.memberLifetime = checkLifetime(scope, 'member', options.memberLifetime);
    const clientLifetime = checkLifetime(scope, 'client', options.clientLifetime);
    if (options.skipStages) {
      const advice = 'With certificates.skipStages, a change of CA is an outage. Remove it once the CA is replaced.';
      Annotations.of(scope).addWarningV2('cdk-etcd:skipStages', advice);
    }

    this.renewal = new HandlerFunction(this, 'Renewal', {
      description: "cdk-etcd: renews an etcd cluster's client certificate",
      timeout: Duration.minutes(2),
    }).function;
    const { peerSecretArn, clientSecretArn } = this.addAuthority(authority);
    const alsoTrusted = others.map((other) => this.addAuthority(other));
    const credentialsArn = this.addClientSecret();

    const inDays = (lifetime: Duration): number => lifetime.toDays({ integral: false });
    this.authorities = {
      peerSecretArn,
      clientSecretArn,
      ...(alsoTrusted.length > 0 && { alsoTrusted }),
      credentialsArn,
      memberDays: inDays(this.memberLifetime),
      clientDays: inDays(clientLifetime),
    };
    this.settings = trusted.join() === DEFAULT_AUTHORITY ? {} : { trust: { signer: authority.name, trusted } };
    this.clientSecret = secretsmanager.Secret.fromSecretAttributes(this, 'ClientSecret', {
      secretCompleteArn: credentialsArn,
      encryptionKey: parts.encryptionKey,
    });
  }

  /** The same CAs at the same stage, for another cluster. That knows them by other names, since it may have had its own. */
  public shared(clients: () => DeclaredClients | undefined): CertificateOptions {
    const [authority, ...alsoTrust] = this.kept.map(({ name, secret, issuer }) => {
      const alias = `shared-${createHash('sha256').update(`${this.parts.clusterName} ${name}`).digest('hex').slice(0, 12)}`;
      return CertificateAuthority._shared(alias, secret, { clients, issuer });
    });
    return { ...this.options, authority, alsoTrust };
  }

  /** Members use a copy of a user's CA, so that nothing done to the original can stop a machine from booting. */
  private addAuthority({ name, _source: source, _sharing: sharing }: CertificateAuthority): NamedAuthority {
    const { handler, members, dnsName } = this.parts;
    const suffix = name === DEFAULT_AUTHORITY ? '' : `-${name}`;
    const key = source?.encryptionKey;
    const keep = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE;
    const peerSecretArn = this.emptySecret(`PeerAuthority${suffix}`, `the CA '${name}' of peers`, keep);
    const clientSecretArn = this.emptySecret(
      `ClientAuthority${suffix}`,
      `the CA '${name}' of servers and clients`,
      source ? RemovalPolicy.DESTROY : keep,
      key,
    );
    allow(handler, [READ, WRITE], [peerSecretArn, clientSecretArn]);
    for (const reader of [members, this.renewal]) allow(reader, [READ], [peerSecretArn, clientSecretArn]);
    if (source) allowReadingSecret(handler, source);
    if (key) {
      allowViaSecretsManager(handler, ['kms:Decrypt', 'kms:GenerateDataKey'], key);
      for (const reader of [members, this.renewal]) allowViaSecretsManager(reader, ['kms:Decrypt'], key);
    }
    const authority = { name, peerSecretArn, clientSecretArn };
    const issuer = new CustomResource(this, `Issuer${suffix}`, {
      resourceType: RESOURCE_TYPES.certificates,
      serviceToken: handler.functionArn,
      properties: { ...authority, dnsName, source: source && secretIdOf(this, source) },
    });
    if (sharing) issuer.node.addDependency(sharing.issuer);
    const secret = secretsmanager.Secret.fromSecretAttributes(this, `Kept${suffix}`, {
      secretCompleteArn: clientSecretArn,
      encryptionKey: key ?? this.parts.encryptionKey,
    });
    this.kept.push({ name, secret, issuer });
    return authority;
  }

  /** The Spec resource fills it, and the schedule keeps it fresh. Both go by the spec, and so by the same stage. */
  private addClientSecret(): string {
    const { handler, state } = this.parts;
    const credentialsArn = this.emptySecret(
      CLIENT_SECRET_ID,
      'a client certificate: ca, cert and key',
      RemovalPolicy.DESTROY,
    );
    for (const writer of [handler, this.renewal]) allow(writer, [READ, WRITE], [credentialsArn]);
    allow(this.renewal, ['s3:GetObject'], [state.arnForObjects(STATE_KEYS.spec)]);
    allow(this.renewal, ['s3:ListBucket'], [state.bucketArn]);
    const event = events.RuleTargetInput.fromObject({ renew: { bucket: state.bucketName, credentialsArn } });
    new events.Rule(this, 'Schedule', {
      schedule: events.Schedule.rate(Duration.hours(1)),
      targets: [new targets.LambdaFunction(this.renewal, { event })],
    });
    return credentialsArn;
  }

  private emptySecret(id: string, purpose: string, removalPolicy: RemovalPolicy, key?: kms.IKey): string {
    const secret = new secretsmanager.CfnSecret(this, id, {
      description: `cdk-etcd: ${purpose}`,
      kmsKeyId: key?.keyArn,
    });
    secret.applyRemovalPolicy(removalPolicy);
    acknowledge(secret, id === CLIENT_SECRET_ID ? 'clientSecret' : 'authority');
    return secret.ref;
  }
}

/** Secrets Manager takes a partial ARN that ends like `-bundle` for a whole one, so the name is safer where it will do. */
function secretIdOf(scope: Construct, secret: secretsmanager.ISecret): string {
  if (secret.secretFullArn) return secret.secretFullArn;
  const stack = Stack.of(scope);
  const { account, region, resourceName } = stack.splitArn(secret.secretArn, ArnFormat.COLON_RESOURCE_NAME);
  return account === stack.account && region === stack.region && resourceName ? resourceName : secret.secretArn;
}

function checkNames(cluster: Construct, authority: CertificateAuthority, others: CertificateAuthority[]): string[] {
  if (others.length > MOST_ALSO_TRUSTED) {
    throw invalid(cluster, 'the length of certificates.alsoTrust', others.length, `Give at most ${MOST_ALSO_TRUSTED}.`);
  }
  const names = [authority, ...others].map(({ name }) => name).sort();
  const twice = names.find((name, index) => names[index + 1] === name);
  if (twice) throw invalid(cluster, 'the name of two CAs in certificates', twice, 'Give each its own.');
  return names;
}

function checkLifetime(cluster: Construct, kind: keyof typeof DEFAULT_LIFETIME_DAYS, given?: Duration): Duration {
  const lifetime = given ?? Duration.days(DEFAULT_LIFETIME_DAYS[kind]);
  const limits = {
    least: Duration.days(3),
    most: Duration.days(3650),
    why: 'A third of it is the time to mend a failed renewal.',
  };
  return Duration.seconds(secondsWithin(cluster, `certificates.${kind}Lifetime`, lifetime, limits));
}
