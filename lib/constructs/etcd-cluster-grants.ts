import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import { allow } from './allow';

/** The permissions that an `EtcdCluster` can give. */
export class EtcdClusterGrants {
  /** @internal */
  public static _of(clientSecret: secretsmanager.ISecret): EtcdClusterGrants {
    return new EtcdClusterGrants(clientSecret);
  }

  private constructor(private readonly clientSecret: secretsmanager.ISecret) {}

  /** Lets the grantee read the client certificate, and never a CA's key. Open the port with `connections`. */
  public connect(grantee: iam.IGrantable): iam.Grant {
    const actions = ['secretsmanager:GetSecretValue', 'secretsmanager:DescribeSecret'];
    return allow(grantee, actions, [this.clientSecret.secretArn]);
  }
}
