import { CustomResource, RemovalPolicy, Stack, Token, type ResourceEnvironment } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { parseRecipient } from '../../model/age-keys';
import { KMS_CONTEXT, PROVIDER_NAME, RESOURCE_TYPES } from '../../model/layout';
import type { EncryptionConfig } from '../../model/snapshots/config';
import { acknowledge } from '../common/acknowledgements';
import { allow, allowReadingSecret } from '../common/allow';
import { invalid, requireKeyItself } from '../common/validation';
import type { ProviderEncryptionOptions } from './encryption-options';

/** Where a key that has to be created goes, and what fills it. */
export interface KeyHome {
  readonly scope: Construct;
  readonly handler: lambda.IFunction;
}

/** Each of these grants the members what they need, and returns what they need to know. */
export interface EncryptionMethod {
  forReading(members: iam.IGrantable): EncryptionConfig[];
  /** For opening too. Absent if writing takes no more than reading. */
  forWriting?(members: iam.IGrantable, home: KeyHome): EncryptionConfig[];
  /** Absent if AWS does not keep the key. */
  keptIn?(stack: Stack): ResourceEnvironment;
}

export class KmsEncryption implements EncryptionMethod {
  constructor(private readonly key: kms.IKey) {
    requireKeyItself('SnapshotEncryption.kms', 'key', key);
  }

  forReading(members: iam.IGrantable): EncryptionConfig[] {
    return this.grant(members, ['kms:Decrypt']);
  }

  forWriting(members: iam.IGrantable): EncryptionConfig[] {
    return this.grant(members, ['kms:Encrypt', 'kms:Decrypt']);
  }

  keptIn(): ResourceEnvironment {
    return this.key.env;
  }

  private grant(members: iam.IGrantable, actions: string[]): EncryptionConfig[] {
    const context = Object.entries(KMS_CONTEXT).map(
      ([name, value]) => [`kms:EncryptionContext:${name}`, value] as const,
    );
    allow(members, actions, [this.key.keyArn], { StringEquals: Object.fromEntries(context) });
    return [{ type: 'kms', keyArn: this.key.keyArn }];
  }
}

export class AgeEncryption implements EncryptionMethod {
  private readonly recipients: string[];

  constructor(texts: string[]) {
    if (texts.length === 0) throw invalid(AGE, 'recipients', 'empty', 'Give at least one age1... key.');
    this.recipients = texts.map(checkRecipient);
  }

  forReading(): EncryptionConfig[] {
    return this.recipients.map((recipient) => ({ type: 'age', recipient }));
  }
}

export class SecretEncryption implements EncryptionMethod {
  constructor(private readonly secret: secretsmanager.ISecret) {}

  forReading(members: iam.IGrantable): EncryptionConfig[] {
    allowReadingSecret(members, this.secret);
    return [{ type: 'secret', secretArn: this.secret.secretArn }];
  }

  keptIn(): ResourceEnvironment {
    return this.secret.env;
  }
}

export class GeneratedSecretEncryption implements EncryptionMethod {
  forReading(): EncryptionConfig[] {
    throw invalid(
      SECRET,
      'secret',
      'missing',
      'A new key opens no earlier snapshot. Give the secret that holds theirs.',
    );
  }

  forWriting(members: iam.IGrantable, { scope, handler }: KeyHome): EncryptionConfig[] {
    if (scope.node.tryFindChild('Identity'))
      throw invalid(scope, SECRET, 'given twice with no secret', 'Give it once.');
    // It starts empty and a handler fills it, so the key is in no template.
    const secret = new secretsmanager.CfnSecret(scope, 'Identity', {
      description: `cdk-etcd: the age key that opens the snapshots of an etcd cluster in ${Stack.of(scope).stackName}`,
    });
    secret.applyRemovalPolicy(RemovalPolicy.RETAIN);
    acknowledge(secret, 'snapshotIdentity');
    allow(handler, ['secretsmanager:GetSecretValue', 'secretsmanager:PutSecretValue'], [secret.ref]);
    allow(members, ['secretsmanager:GetSecretValue'], [secret.ref]);
    const generator = new CustomResource(scope, 'IdentityGenerator', {
      resourceType: RESOURCE_TYPES.snapshotKey,
      serviceToken: handler.functionArn,
      properties: { secretArn: secret.ref },
    });
    // Its id is the secret's ARN, so members hear of the secret only once it is filled.
    return [{ type: 'secret', secretArn: generator.ref }];
  }

  keptIn({ account, region }: Stack): ResourceEnvironment {
    return { account, region };
  }
}

export class ProviderEncryption implements EncryptionMethod {
  constructor(private readonly options: ProviderEncryptionOptions) {
    const { name, program, environment = {} } = options;
    if (!PROVIDER_NAME.test(name)) {
      throw invalid(PROVIDER, 'name', name, 'Give up to 40 lower-case letters, digits and dashes.');
    }
    if (!program.isFile || program.isZipArchive) {
      throw invalid(PROVIDER, 'program', 'a directory or an archive', 'Give one file, bundled if it has dependencies.');
    }
    for (const [variable, value] of Object.entries(environment)) {
      if (!/^[a-z_]\w*$/i.test(variable)) {
        throw invalid(PROVIDER, 'a name in environment', variable, 'Give letters, digits and underscores.');
      }
      if (/\{\{resolve:(secretsmanager|ssm-secure):/.test(JSON.stringify(Stack.of(program).resolve(value)))) {
        const fix = "Give the secret's ARN, and have the program read it.";
        throw invalid(PROVIDER, `environment.${variable}`, "a secret's value", fix);
      }
    }
  }

  forReading(members: iam.IGrantable): EncryptionConfig[] {
    const { name, program, environment = {} } = this.options;
    allow(members, ['s3:GetObject'], [program.bucket.arnForObjects(program.s3ObjectKey)]);
    return [{ type: 'provider', name, bucket: program.s3BucketName, key: program.s3ObjectKey, environment }];
  }
}

export class NoEncryption implements EncryptionMethod {
  forReading(): EncryptionConfig[] {
    return [{ type: 'none' }];
  }
}

const AGE = 'SnapshotEncryption.age';
const SECRET = 'SnapshotEncryption.secret';
const PROVIDER = 'SnapshotEncryption.provider';

function checkRecipient(text: string, index: number): string {
  if (Token.isUnresolved(text)) return text;
  const parsed = parseRecipient(text);
  if ('recipient' in parsed) return parsed.recipient;
  throw invalid(AGE, `recipients[${index}]`, parsed.shown, parsed.problem);
}
