import type { ResourceEnvironment, Stack } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { EncryptionConfig } from '../../model/snapshots/config';
import {
  AgeEncryption,
  GeneratedSecretEncryption,
  KmsEncryption,
  NoEncryption,
  ProviderEncryption,
  SecretEncryption,
  type EncryptionMethod,
  type KeyHome,
} from './encryption-methods';
import type { AgeEncryptionOptions, ProviderEncryptionOptions } from './encryption-options';

/** One way to open a snapshot. Each wraps the same file key, so any mix of them works. */
export class SnapshotEncryption {
  /** A symmetric KMS key, in any Region. */
  public static kms(key: kms.IKey): SnapshotEncryption {
    return new SnapshotEncryption(new KmsEncryption(key));
  }

  /** age public keys. KMS is not involved, and members cannot read their own backups. */
  public static age(options: AgeEncryptionOptions): SnapshotEncryption {
    return new SnapshotEncryption(new AgeEncryption(options.recipients));
  }

  /**
   * An age private key in Secrets Manager. Snapshots are encrypted to the secret's first key, and any of its keys opens one.
   *
   * @param secret Without one, a key is generated, in a secret that outlives the stack.
   */
  public static secret(secret?: secretsmanager.ISecret): SnapshotEncryption {
    return new SnapshotEncryption(secret ? new SecretEncryption(secret) : new GeneratedSecretEncryption());
  }

  /** A program of your own, which wraps each snapshot's key with Vault, an HSM or anything else. */
  public static provider(options: ProviderEncryptionOptions): SnapshotEncryption {
    return new SnapshotEncryption(new ProviderEncryption(options));
  }

  /** No encryption but the bucket's own: whoever can read the bucket can read all of etcd. It cannot be mixed. */
  public static none(): SnapshotEncryption {
    return new SnapshotEncryption(new NoEncryption());
  }

  private constructor(private readonly method: EncryptionMethod) {}

  /** @internal */
  public _bindForReading(members: iam.IGrantable): EncryptionConfig[] {
    return this.method.forReading(members);
  }

  /** @internal */
  public _keptIn(stack: Stack): ResourceEnvironment | undefined {
    return this.method.keptIn?.(stack);
  }

  /** @internal */
  public _bind(members: iam.IGrantable, home: KeyHome): EncryptionConfig[] {
    return this.method.forWriting?.(members, home) ?? this.method.forReading(members);
  }
}
