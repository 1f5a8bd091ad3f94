import { Token } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import { bech32 } from 'bech32';
import { KMS_CONTEXT } from '../model/layout';
import type { EncryptionConfig } from '../model/snapshot-config';
import { allow } from './allow';
import { invalid } from './validation';

/** Properties of `SnapshotEncryption.age`. */
export interface AgeEncryptionProps {
  /** Public keys, as `age-keygen` prints them: `age1...`. Any one of their private keys opens a snapshot. */
  readonly recipients: string[];
}

/** One way to open a snapshot. Each wraps the same file key, so any mix of them works. */
export abstract class SnapshotEncryption {
  /** A symmetric KMS key. Members may encrypt with it, and not decrypt. */
  public static kms(key: kms.IKey): SnapshotEncryption {
    return new KmsEncryption(key);
  }

  /** age public keys. KMS is not involved, and members cannot read their own backups. */
  public static age(props: AgeEncryptionProps): SnapshotEncryption {
    if (props.recipients.length === 0) throw invalid(AGE, 'recipients', 'empty', 'Give at least one age1... key.');
    return new AgeEncryption(props.recipients.map(parseRecipient));
  }

  /**
   * Grants the members what they need, and returns what they need to know.
   *
   * @internal
   */
  public abstract _bind(members: iam.IGrantable): EncryptionConfig[];
}

class KmsEncryption extends SnapshotEncryption {
  constructor(private readonly key: kms.IKey) {
    super();
    if (key.keyArn.includes(':alias/')) {
      throw invalid(
        'SnapshotEncryption.kms',
        'key',
        'an alias',
        'Give the key itself: an alias can come to mean another.',
      );
    }
  }

  public _bind(members: iam.IGrantable): EncryptionConfig[] {
    const context = Object.entries(KMS_CONTEXT).map(
      ([name, value]) => [`kms:EncryptionContext:${name}`, value] as const,
    );
    allow(members, ['kms:Encrypt'], [this.key.keyArn], { StringEquals: Object.fromEntries(context) });
    return [{ type: 'kms', keyArn: this.key.keyArn }];
  }
}

class AgeEncryption extends SnapshotEncryption {
  constructor(private readonly recipients: string[]) {
    super();
  }

  public _bind(): EncryptionConfig[] {
    return this.recipients.map((recipient) => ({ type: 'age', recipient }));
  }
}

const AGE = 'SnapshotEncryption.age';
const X25519_WORDS = 52;

function parseRecipient(text: string, index: number): string {
  const prop = `recipients[${index}]`;
  if (Token.isUnresolved(text)) return text;
  if (/AGE-SECRET-KEY-/i.test(text)) {
    throw invalid(AGE, prop, 'a private key', 'Keep that secret, and give its public key: age-keygen -y FILE.');
  }
  const recipient = text.trim().replace(/^(# )?public key: /i, '');
  const decoded = bech32.decodeUnsafe(recipient);
  if (decoded?.prefix !== 'age' || decoded.words.length !== X25519_WORDS) {
    throw invalid(AGE, prop, text, 'Give an X25519 age public key, whole: age1 and 58 more characters.');
  }
  return recipient.toLowerCase();
}
