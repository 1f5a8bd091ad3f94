import { KMS } from '@aws-sdk/client-kms';
import { S3 } from '@aws-sdk/client-s3';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { generateX25519Identity } from 'age-encryption';
import { Key, type IKey } from 'aws-cdk-lib/aws-kms';
import { Bucket, type IBucket } from 'aws-cdk-lib/aws-s3';
import { Secret, type ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import type { Region, Sandbox } from '../sandbox';

/** A bucket, a KMS key and a secret that belong to no stack, so that a stack in any Region can name them. */
export interface Vault {
  readonly region: Region;
  readonly bucketName: string;
  readonly keyArn: string;
  readonly secretArn: string;
  /** Once for each scope. */
  importInto(scope: Construct): { bucket: IBucket; key: IKey; secret: ISecret };
}

/** In the sandbox's Region. `name` is the bucket's and the secret's. The secret holds an age private key. */
export async function createVault({ region, clientConfig }: Sandbox, name = 'vault'): Promise<Vault> {
  const [, { KeyMetadata }, { ARN }] = await Promise.all([
    new S3(clientConfig).createBucket({ Bucket: name }),
    new KMS(clientConfig).createKey({}),
    new SecretsManager(clientConfig).createSecret({ Name: name, SecretString: await generateX25519Identity() }),
  ]);
  const [keyArn, secretArn] = [KeyMetadata!.Arn!, ARN!];
  return {
    ...{ region, bucketName: name, keyArn, secretArn },
    importInto(parent) {
      const scope = new Construct(parent, `Vault-${name}`);
      return {
        bucket: Bucket.fromBucketAttributes(scope, 'Bucket', { bucketName: name, region }),
        key: Key.fromKeyArn(scope, 'Key', keyArn),
        secret: Secret.fromSecretCompleteArn(scope, 'Secret', secretArn),
      };
    },
  };
}
