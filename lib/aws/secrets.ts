import {
  GetSecretValueCommand,
  PutSecretValueCommand,
  type SecretsManagerClient,
} from '@aws-sdk/client-secrets-manager';
import type * as z from 'zod';
import { deadline, hasErrorName } from './client-config';

/** Every first writer uses this version id, so Secrets Manager accepts only one of them. */
const FIRST_VERSION = 'cdk-etcd-first-version-0000000000';

/** JSON secrets in Secrets Manager. */
export class Secrets {
  constructor(private readonly client: SecretsManagerClient) {}

  async read<T>(arn: string, schema: z.ZodType<T>): Promise<T> {
    const { SecretString } = await this.client.send(new GetSecretValueCommand({ SecretId: arn }), deadline());
    try {
      return schema.parse(JSON.parse(SecretString ?? ''));
    } catch {
      // A parser's message would quote the secret.
      throw new Error(`Secret ${arn} does not hold the JSON that cdk-etcd wrote`);
    }
  }

  /** Fills an empty secret, and returns what it holds, whoever wrote that. */
  async fillOnce<T>(arn: string, schema: z.ZodType<T>, make: () => Promise<T>): Promise<T> {
    try {
      return await this.read(arn, schema);
    } catch (error) {
      if (!hasErrorName(error, 'ResourceNotFoundException')) throw error;
    }
    const input = { SecretId: arn, SecretString: JSON.stringify(await make()), ClientRequestToken: FIRST_VERSION };
    try {
      await this.client.send(new PutSecretValueCommand(input), deadline());
    } catch (error) {
      if (!hasErrorName(error, 'ResourceExistsException')) throw error;
    }
    return this.read(arn, schema);
  }
}
