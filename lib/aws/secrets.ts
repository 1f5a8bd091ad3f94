import {
  GetSecretValueCommand,
  PutSecretValueCommand,
  type SecretsManagerClient,
} from '@aws-sdk/client-secrets-manager';
import type * as z from 'zod';
import { deadline, hasErrorName } from './client-config';

/** Every first writer uses this version id, so Secrets Manager accepts only one of them. */
const FIRST_VERSION = 'cdk-etcd-first-version-0000000000';

export interface SecretVersion {
  readonly arn: string;
  readonly versionId: string;
  readonly text: string;
}

/** Secrets Manager. */
export class Secrets {
  constructor(private readonly client: SecretsManagerClient) {}

  /** Undefined if none is configured. */
  region(): Promise<string | undefined> {
    return this.client.config.region().catch(() => undefined);
  }

  /** The current version, unless one is named. */
  async readText(secretId: string, versionId?: string): Promise<SecretVersion> {
    const command = new GetSecretValueCommand({ SecretId: secretId, VersionId: versionId });
    const { ARN = secretId, VersionId = '', SecretString, SecretBinary } = await this.client.send(command, deadline());
    return { arn: ARN, versionId: VersionId, text: SecretString ?? new TextDecoder().decode(SecretBinary) };
  }

  /** Undefined if the secret has no value yet. */
  async readIfFilled(arn: string): Promise<string | undefined> {
    try {
      return (await this.readText(arn)).text;
    } catch (error) {
      if (hasErrorName(error, 'ResourceNotFoundException')) return undefined;
      throw error;
    }
  }

  async read<T>(arn: string, schema: z.ZodType<T>): Promise<T> {
    const { text } = await this.readText(arn);
    try {
      return schema.parse(JSON.parse(text));
    } catch {
      // A parser's message would quote the secret.
      throw new Error(`Secret ${arn} does not hold the JSON that cdk-etcd wrote`);
    }
  }

  async write(arn: string, text: string): Promise<void> {
    await this.client.send(new PutSecretValueCommand({ SecretId: arn, SecretString: text }), deadline());
  }

  /** Fills an empty secret with JSON, and returns what it holds, whoever wrote that. */
  async fillOnce<T>(arn: string, schema: z.ZodType<T>, make: () => Promise<T>): Promise<T> {
    await this.fillTextOnce(arn, async () => JSON.stringify(await make()));
    return this.read(arn, schema);
  }

  /** Does nothing to a secret that has a value. */
  async fillTextOnce(arn: string, make: () => Promise<string>): Promise<void> {
    if ((await this.readIfFilled(arn)) !== undefined) return;
    const input = { SecretId: arn, SecretString: await make(), ClientRequestToken: FIRST_VERSION };
    try {
      await this.client.send(new PutSecretValueCommand(input), deadline());
    } catch (error) {
      if (!hasErrorName(error, 'ResourceExistsException')) throw error;
    }
  }
}
