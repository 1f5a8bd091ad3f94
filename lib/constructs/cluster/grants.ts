import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import { STATE_KEYS } from '../../model/layout';
import { allow, allowConnecting, allowKeysOfBuckets, inSameAccount } from '../common/allow';

/** What an operator works on, by ARN. */
export interface OperatedResources {
  readonly stack: string;
  readonly stateBucket: string;
  readonly snapshotBucket: string;
  /** The bucket's, then the prefix. */
  readonly snapshots: string;
}

interface Granted {
  readonly clientSecret: secretsmanager.ISecret;
  /** Asked for late, since an import needs more for it than for the rest. */
  readonly operated: () => OperatedResources;
  readonly onGrant?: (grantee: iam.IGrantable) => void;
}

const DESCRIBING = [
  'DescribeStacks',
  'DescribeStackResource',
  'ListStackResources',
  'DescribeStackEvents',
  'GetTemplate',
];

/** The permissions that an `EtcdCluster` can give. */
export class EtcdClusterGrants {
  /** @internal */
  public static _of(granted: Granted): EtcdClusterGrants {
    return new EtcdClusterGrants(granted);
  }

  private constructor(private readonly granted: Granted) {}

  /** Lets the grantee read the shared client certificate, and never a CA's key. Open the port with `connections`. */
  public connect(grantee: iam.IGrantable): iam.Grant {
    this.granted.onGrant?.(grantee);
    return allowConnecting(grantee, this.granted.clientSecret);
  }

  /**
   * Lets the grantee run `cdk-etcd` against the stack: see its status, run preflight, take and pin snapshots, restore,
   * revert, recover and replace members. That is as good as reading and writing all the data. Grant the snapshots' keys separately.
   */
  public operate(grantee: iam.IGrantable): iam.Grant {
    this.granted.onGrant?.(grantee);
    const { stack, stateBucket, snapshotBucket, snapshots } = this.granted.operated();
    const written = [`${stateBucket}/${STATE_KEYS.upload('*')}`, `${snapshots}*.pin`];
    const describing = DESCRIBING.map((action) => `cloudformation:${action}`);
    return inSameAccount(this.granted.clientSecret, grantee, [
      allow(grantee, describing, [stack]),
      // For preflight. IAM cannot narrow these to a stack.
      allow(grantee, ['cloudformation:ListExports', 'cloudformation:ListImports'], ['*']),
      allow(grantee, ['s3:ListBucket'], [stateBucket, snapshotBucket]),
      allow(grantee, ['s3:GetObject'], [`${stateBucket}/*`, `${snapshots}*`]),
      allow(grantee, ['s3:PutObject'], [`${stateBucket}/${STATE_KEYS.request}`]),
      allow(grantee, ['s3:PutObject', 's3:AbortMultipartUpload', 's3:DeleteObject'], written),
      allowKeysOfBuckets(grantee, [stateBucket, snapshotBucket]),
    ]);
  }
}
