import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';

/** What a named client may do, and how it logs in. */
export interface EtcdClientOptions {
  /**
   * Gives it all of etcd, as Kubernetes needs in order to compact.
   *
   * @default false
   */
  readonly admin?: boolean;

  /**
   * Prefixes of the keys that it may read and watch, such as `/shared/`.
   *
   * @default - none
   */
  readonly read?: string[];

  /**
   * Prefixes of the keys that it may also write.
   *
   * @default - none
   */
  readonly readWrite?: string[];

  /**
   * For a client of etcd's JSON gateway, such as Patroni or APISIX. Its secret also has `username` and `password`, and
   * its certificate names nobody. Changing this replaces its credentials.
   *
   * @default false
   */
  readonly password?: boolean;

  /**
   * Raise it to revoke the client's credentials and put new ones in its secret.
   *
   * @default 1
   */
  readonly credentialsRevision?: number;
}

/** A client's Linux machine. In TypeScript, pass an `ec2.Instance` or an `AutoScalingGroup` itself. */
export interface ClientMachine {
  /** The script that the machine runs when it first boots. */
  readonly userData: ec2.UserData;

  /** The role in the machine's instance profile. */
  readonly role: iam.IRole;
}

/** Where a client's credentials go on its machine. Each command is a program and its arguments, and runs as root. */
export interface InstallOptions {
  /** It gets `ca.pem`, `cert.pem` and `key.pem`, and with a password also `username` and `password`. */
  readonly directory: string;

  /**
   * The user who can read the files. It must exist by then.
   *
   * @default root
   */
  readonly owner?: string;

  /**
   * Runs when `ca.pem` has changed, for a program that reads only that once: `['systemctl', 'restart', 'kube-apiserver']`.
   *
   * @default - nothing
   */
  readonly onCaChange?: string[];

  /**
   * Runs when any file has changed, for a program that reads them all once.
   *
   * @default - nothing
   */
  readonly onChange?: string[];
}
