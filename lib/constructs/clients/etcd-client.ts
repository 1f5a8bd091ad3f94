import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import { allowConnecting } from '../common/allow';
import type { ClientMachine, InstallOptions } from './client-options';
import { installCredentials } from './installation';

type OnGrant = (grantee: iam.IGrantable) => void;

/** The permissions that an `EtcdClient` can give. */
export class EtcdClientGrants {
  /** @internal */
  public static _of(secret: secretsmanager.ISecret, onGrant: OnGrant): EtcdClientGrants {
    return new EtcdClientGrants(secret, onGrant);
  }

  private constructor(
    private readonly secret: secretsmanager.ISecret,
    private readonly onGrant: OnGrant,
  ) {}

  /** Lets the grantee read this client's secret, and no other. Open the port with the cluster's `connections`. */
  public connect(grantee: iam.IGrantable): iam.Grant {
    this.onGrant(grantee);
    return allowConnecting(grantee, this.secret);
  }
}

/** A client with credentials and rights of its own. `EtcdCluster.addClient` makes one. */
export class EtcdClient extends Construct {
  /** @internal */
  public static _create(
    scope: Construct,
    name: string,
    makeSecret: (client: Construct) => secretsmanager.ISecret,
    onGrant: OnGrant,
  ): EtcdClient {
    return new EtcdClient(scope, name, makeSecret, onGrant);
  }

  /** The name that it was added under. */
  public readonly clientName: string;
  /** JSON with `ca`, `cert` and `key` in PEM, and perhaps `username` and `password`. What uses it waits until they work. */
  public readonly secret: secretsmanager.ISecret;
  /** The permissions that the client can give. */
  public readonly grants: EtcdClientGrants;

  private constructor(
    scope: Construct,
    name: string,
    makeSecret: (client: Construct) => secretsmanager.ISecret,
    onGrant: OnGrant,
  ) {
    super(scope, `Client-${name}`);
    this.clientName = name;
    this.secret = makeSecret(this);
    this.grants = EtcdClientGrants._of(this.secret, onGrant);
  }

  /**
   * Has the machine's user data put the credentials in files, and keeps them fresh. Commands that are added to the user
   * data afterwards find them there. It grants the machine's role what that takes.
   */
  public installOn(machine: ClientMachine, options: InstallOptions): void {
    this.grants.connect(machine.role);
    installCredentials(this, this.secret.secretArn, machine, options);
  }
}
