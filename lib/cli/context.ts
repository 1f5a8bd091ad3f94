import { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { S3Client } from '@aws-sdk/client-s3';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import type { Command } from 'commander';
import { Bucket } from '../aws/bucket';
import { Secrets } from '../aws/secrets';
import { Stacks } from '../aws/stacks';
import { createKeyring, type Keyring } from '../snapshots/keyring';
import { cliClientConfig } from './aws-config';
import { awsFlags, type GlobalOptions } from './input/options';
import { print } from './output/print';

/** What a command works with: AWS as the options chose it, and the terminal. */
export class Context {
  readonly cloudFormation: CloudFormationClient;
  readonly stacks: Stacks;
  readonly secrets: Secrets;
  readonly keyring: Keyring;
  readonly json: boolean;
  readonly awsFlags: readonly string[];
  private readonly s3: S3Client;

  constructor(
    private readonly command: Command,
    override: Pick<GlobalOptions, 'region' | 'profile'> = {},
  ) {
    const given = command.optsWithGlobals<GlobalOptions>();
    const options = { ...given, region: override.region ?? given.region, profile: override.profile ?? given.profile };
    this.awsFlags = awsFlags(options);
    const config = cliClientConfig(options);
    this.json = options.json ?? false;
    this.cloudFormation = new CloudFormationClient(config);
    this.stacks = new Stacks(this.cloudFormation);
    this.s3 = new S3Client({ ...config, followRegionRedirects: true });
    this.secrets = new Secrets(new SecretsManagerClient(config));
    this.keyring = createKeyring(config);
  }

  readonly bucket = (name: string): Bucket => new Bucket(this.s3, name);

  print<T>(result: T, asText: (result: T) => string): void {
    print(this.command, result, asText);
  }
}
