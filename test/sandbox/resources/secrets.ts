import {
  CreateAliasCommand,
  CreateKeyCommand,
  DeleteAliasCommand,
  ScheduleKeyDeletionCommand,
  UpdateAliasCommand,
} from '@aws-sdk/client-kms';
import {
  CreateSecretCommand,
  DeleteSecretCommand,
  GetRandomPasswordCommand,
  PutSecretValueCommand,
} from '@aws-sdk/client-secrets-manager';
import { DeleteParameterCommand, PutParameterCommand } from '@aws-sdk/client-ssm';
import { changedProperties } from '../cloudformation/changes';
import { physicalName, type Context, type Provisioned, type ResourceTypes } from './type';

/** Keys, secrets and parameters, all of which live in moto. */
export const secretTypes: ResourceTypes = {
  'AWS::KMS::Key': {
    properties:
      'Description KeyPolicy KeySpec KeyUsage EnableKeyRotation RotationPeriodInDays PendingWindowInDays Tags',
    async create({ cloud, properties: { Description, KeySpec, KeyUsage } }) {
      const { KeyMetadata } = await cloud.clients.kms.send(new CreateKeyCommand({ Description, KeySpec, KeyUsage }));
      return { physicalId: KeyMetadata!.KeyId!, attributes: { Arn: KeyMetadata!.Arn, KeyId: KeyMetadata!.KeyId } };
    },
    delete: ({ cloud, resource }) =>
      cloud.clients.kms.send(new ScheduleKeyDeletionCommand({ KeyId: resource.physicalId, PendingWindowInDays: 30 })),
  },

  'AWS::KMS::Alias': {
    properties: 'AliasName TargetKeyId',
    replacedBy: 'AliasName',
    async create({ cloud, properties: { AliasName, TargetKeyId } }) {
      await cloud.clients.kms.send(new CreateAliasCommand({ AliasName, TargetKeyId }));
      return { physicalId: AliasName };
    },
    async update({ cloud, properties: { AliasName, TargetKeyId } }) {
      await cloud.clients.kms.send(new UpdateAliasCommand({ AliasName, TargetKeyId }));
    },
    delete: ({ cloud, resource }) => cloud.clients.kms.send(new DeleteAliasCommand({ AliasName: resource.physicalId })),
  },

  'AWS::SecretsManager::Secret': {
    properties: 'Name Description KmsKeyId SecretString GenerateSecretString Tags',
    replacedBy: 'Name',
    async create(context) {
      const { Name = physicalName(context), Description, KmsKeyId, Tags } = context.properties;
      const input = { Name, Description, KmsKeyId, Tags, SecretString: await secretValue(context) };
      const { ARN } = await context.cloud.clients.secrets.send(new CreateSecretCommand(input));
      return { physicalId: ARN!, attributes: { Id: ARN } };
    },
    async update(context, previous) {
      if (!changedProperties(previous, context.properties).some((name) => name.endsWith('SecretString'))) return;
      const input = { SecretId: context.resource.physicalId, SecretString: await secretValue(context) };
      if (input.SecretString !== undefined) await context.cloud.clients.secrets.send(new PutSecretValueCommand(input));
    },
    delete: ({ cloud, resource }) =>
      cloud.clients.secrets.send(
        new DeleteSecretCommand({ SecretId: resource.physicalId, ForceDeleteWithoutRecovery: true }),
      ),
  },

  'AWS::SecretsManager::ResourcePolicy': {
    properties: 'SecretId ResourcePolicy BlockPublicPolicy',
    replacedBy: 'SecretId',
    create: ({ properties }) => ({ physicalId: properties.SecretId }),
  },

  'AWS::SSM::Parameter': {
    properties: 'Name Type Value Description Tier DataType Tags',
    replacedBy: 'Name',
    create: (context) => putParameter(context, context.properties.Name ?? `CFN-${physicalName(context)}`, false),
    update: (context) => putParameter(context, context.resource.physicalId!, true),
    delete: ({ cloud, resource }) => cloud.clients.ssm.send(new DeleteParameterCommand({ Name: resource.physicalId })),
  },
};

async function secretValue({ cloud, properties }: Context): Promise<string | undefined> {
  if (!properties.GenerateSecretString) return properties.SecretString;
  const { SecretStringTemplate, GenerateStringKey, ...rules } = properties.GenerateSecretString;
  const { RandomPassword } = await cloud.clients.secrets.send(new GetRandomPasswordCommand(rules));
  if (!SecretStringTemplate) return RandomPassword;
  return JSON.stringify({ ...JSON.parse(SecretStringTemplate), [GenerateStringKey]: RandomPassword });
}

async function putParameter({ cloud, properties }: Context, Name: string, Overwrite: boolean): Promise<Provisioned> {
  const { Type, Tier = 'Standard' } = properties;
  const Value = String(properties.Value);
  const longest = Tier === 'Standard' ? 4096 : 8192;
  if (Type === 'SecureString') throw new Error('CloudFormation cannot create SecureString parameters');
  if (Value.length > longest)
    throw new Error(`${Tier} tier parameters support a maximum value of ${longest} characters.`);
  await cloud.clients.ssm.send(new PutParameterCommand({ Name, Type, Value, Overwrite }));
  return {
    physicalId: Name,
    attributes: { Type, Value, Arn: cloud.arn('ssm', `parameter/${Name.replace(/^\//, '')}`) },
  };
}
