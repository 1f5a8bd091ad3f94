import { join } from 'node:path';
import { RemovalPolicy, Stack, type Duration } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { Construct } from 'constructs';
import { acknowledge } from './acknowledgements';

const BUNDLES = join(__dirname, '..', '..', '..', 'bundles');

/** The agent, uploaded once for a stack. */
export function agentAsset(scope: Construct): Asset {
  const [stack, id] = [Stack.of(scope), 'CdkEtcdAgent'];
  const existing = stack.node.tryFindChild(id) as Asset | undefined;
  return existing ?? new Asset(stack, id, { path: join(BUNDLES, 'cdk-etcd-agent.js') });
}

/** A function that runs the handlers' bundle. It starts out allowed to write its own log and nothing else. */
export class HandlerFunction extends Construct {
  public readonly function: lambda.Function;
  public readonly logGroup: logs.LogGroup;

  constructor(scope: Construct, id: string, props: { description: string; timeout: Duration }) {
    super(scope, id);
    // Kept, because it holds the full reason after a failed first deploy has deleted everything else.
    this.logGroup = new logs.LogGroup(this, 'Log', {
      retention: logs.RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.RETAIN,
    });
    const role = new iam.Role(this, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    this.logGroup.grantWrite(role);
    acknowledge(role, 'functionRole');
    this.function = new lambda.Function(this, 'Function', {
      ...props,
      runtime: lambda.Runtime.NODEJS_24_X,
      code: lambda.Code.fromAsset(join(BUNDLES, 'handlers')),
      handler: 'index.handler',
      memorySize: 512,
      role,
      logGroup: this.logGroup,
    });
    acknowledge(this.function, 'runtime');
  }
}
