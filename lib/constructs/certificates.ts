import { CustomResource, Duration, RemovalPolicy } from 'aws-cdk-lib';
import * as events from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import { RESOURCE_TYPES } from '../model/layout';
import type { Request, Settings } from '../model/spec';
import { allow } from './allow';
import { HandlerFunction } from './bundles';
import type { CertificateOptions } from './certificate-options';

interface Users {
  readonly handler: lambda.IFunction;
  readonly members: iam.IGrantable;
  readonly state: s3.IBucket;
  readonly dnsName: string;
}

/** The two CAs and the client certificate. The secrets start empty and a handler fills them, so no key is in a template. */
export class Certificates extends Construct {
  public readonly authorities: Request['authorities'];
  /** What etcd reads only as it starts. */
  public readonly settings: Partial<Settings> = {};
  public readonly clientSecret: secretsmanager.ISecret;
  /** Runs every hour. It fails when it cannot renew the client secret, or a CA is about to expire. */
  public readonly renewal: lambda.IFunction;

  constructor(scope: Construct, id: string, options: CertificateOptions, { handler, members }: Users) {
    super(scope, id);
    const keep = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE;
    const arns = {
      peerAuthority: this.emptySecret('PeerAuthority', 'the CA that members trust each other by', keep),
      clientAuthority: this.emptySecret('ClientAuthority', 'the CA of servers and clients', keep),
      clientSecret: this.emptySecret('Client', 'a client certificate: ca, cert and key', RemovalPolicy.DESTROY),
    };
    allow(handler, ['secretsmanager:GetSecretValue', 'secretsmanager:PutSecretValue'], Object.values(arns));
    allow(members, ['secretsmanager:GetSecretValue'], [arns.peerAuthority, arns.clientAuthority]);
    new CustomResource(this, 'Issuer', {
      resourceType: RESOURCE_TYPES.certificates,
      serviceToken: handler.functionArn,
      properties: arns,
    });
    this.renewal = new HandlerFunction(this, 'Renewal', {
      description: "cdk-etcd: renews an etcd cluster's client certificate",
      timeout: Duration.minutes(2),
    }).function;
    allow(this.renewal, ['secretsmanager:GetSecretValue'], Object.values(arns));
    allow(this.renewal, ['secretsmanager:PutSecretValue'], [arns.clientSecret]);
    new events.Rule(this, 'Schedule', {
      schedule: events.Schedule.rate(Duration.hours(1)),
      targets: [
        new targets.LambdaFunction(this.renewal, { event: events.RuleTargetInput.fromObject({ renew: arns }) }),
      ],
    });
    this.authorities = { peerSecretArn: arns.peerAuthority, clientSecretArn: arns.clientAuthority };
    this.clientSecret = secretsmanager.Secret.fromSecretCompleteArn(this, 'ClientSecret', arns.clientSecret);
  }

  private emptySecret(id: string, purpose: string, removalPolicy: RemovalPolicy): string {
    const secret = new secretsmanager.CfnSecret(this, id, { description: `cdk-etcd: ${purpose}` });
    secret.applyRemovalPolicy(removalPolicy);
    return secret.ref;
  }
}
