import { ACCOUNT, arn, REGION } from '../account';
import type { Call } from '../front/front';
import { tagMap } from '../resources/type';
import { resourceIn, tagContext, type Inventory, type Need } from './inventory';
import { kmsNeeds } from './kms-needs';
import { s3Needs } from './s3-needs';

type Mapping = (inventory: Inventory, call: Call) => Need[] | undefined;

/** For an action that IAM cannot narrow to a resource. */
const anywhere: Mapping = (_, { service, action }) => [{ action: `${service}:${action}`, resource: '*' }];

const onStack: Mapping = (inventory, { action, input: { StackName } }) => {
  const resource = inventory.stackId(StackName) ?? arn('cloudformation', `stack/${StackName}/absent`, inventory.region);
  return [{ action: `cloudformation:${action}`, resource: StackName ? resource : '*' }];
};

const onKey: Mapping = (inventory, { action, input: { KeyId, EncryptionContext } }) => {
  if (!KeyId) throw new Error('it names no key');
  return kmsNeeds(inventory, [action], { key: KeyId, encryptionContext: EncryptionContext });
};

const onLogStream: Mapping = (inventory, { action, input: { logGroupName, logStreamName } }) => [
  {
    action: `logs:${action}`,
    resource: arn('logs', `log-group:${logGroupName}:log-stream:${logStreamName}`, inventory.region),
  },
];

const onSecurityGroup: Mapping = (inventory, { action, input }) => [
  { action: `ec2:${action}`, resource: arn('ec2', `security-group/${input.GroupId}`, inventory.region) },
];

/** A public parameter has no account in its ARN, and a version or a label is no part of it. */
const onParameter: Mapping = (inventory, { action, input }) => {
  const name = input.Name.replace(/^\//, '').replace(/:[^/]*$/, '');
  const local = `arn:aws:ssm:${inventory.region ?? REGION}:${name.startsWith('aws/') ? '' : ACCOUNT}:parameter/${name}`;
  return [{ action: `ssm:${action}`, resource: name.startsWith('arn:') ? name : local }];
};

/** Secrets Manager uses a secret's own KMS key in the caller's name. */
function onSecret(...keyActions: string[]): Mapping {
  return (inventory, { action, input: { SecretId } }) => {
    const given: string = SecretId.startsWith('arn:')
      ? SecretId
      : arn('secretsmanager', `secret:${SecretId}`, inventory.region);
    const secret = inventory
      .resourcesOfType('AWS::SecretsManager::Secret')
      .find(({ physicalId }) => physicalId === given || physicalId?.slice(0, -7) === given);
    // IAM always sees the whole ARN, which ends in six random characters.
    const resource = secret?.physicalId ?? (/^arn:.*-\w{6}$/.test(SecretId) ? given : `${given}-AbCdEf`);
    const { KmsKeyId, Tags } = secret?.properties ?? {};
    const policy = resourceIn(inventory, 'AWS::SecretsManager::ResourcePolicy', resource)?.properties.ResourcePolicy;
    const keyUse = { key: KmsKeyId, encryptionContext: { SecretARN: resource }, via: 'secretsmanager' };
    return [
      { action: `secretsmanager:${action}`, resource, context: tagContext(tagMap(Tags)), resourcePolicy: policy },
      ...(KmsKeyId ? kmsNeeds(inventory, keyActions, keyUse) : []),
    ];
  };
}

const onInstances: Mapping = (inventory, { action, input }) =>
  (input.InstanceId as string[]).map((id) => ({
    action: `ec2:${action}`,
    resource: arn('ec2', `instance/${id}`, inventory.region),
    context: tagContext(inventory.instanceTags(id) ?? {}, 'ec2:ResourceTag'),
  }));

/** An attachment is checked against both of its ends, each with its own tags. */
function onAttachment(type: string, kind: string, idField: string): Mapping {
  return (inventory, { action, input }) => {
    const {
      Tags,
      Encrypted,
      KmsKeyId = Encrypted && inventory.defaultEbsKey?.(),
    } = resourceIn(inventory, type, input[idField])?.properties ?? {};
    const end = (name: string, tags: Readonly<Record<string, string>> = {}): Need => {
      return {
        action: `ec2:${action}`,
        resource: arn('ec2', name, inventory.region),
        context: tagContext(tags, 'ec2:ResourceTag'),
      };
    };
    return [
      end(`instance/${input.InstanceId}`, inventory.instanceTags(input.InstanceId)),
      end(`${kind}/${input[idField]}`, tagMap(Tags)),
      ...(KmsKeyId ? kmsNeeds(inventory, ['CreateGrant'], { key: KmsKeyId, via: 'ec2' }) : []),
    ];
  };
}

/** From AWS's Service Authorization Reference, and each call's own page. */
const MAPPINGS: Record<string, Mapping> = {
  'cloudformation:DescribeStackEvents': onStack,
  'cloudformation:DescribeStackResource': onStack,
  'cloudformation:DescribeStacks': onStack,
  'cloudformation:GetTemplate': onStack,
  'cloudformation:ListExports': anywhere,
  'cloudformation:ListImports': anywhere,
  'cloudformation:ListStackResources': onStack,
  'cloudformation:SignalResource': onStack,
  'ec2:AttachNetworkInterface': onAttachment('AWS::EC2::NetworkInterface', 'network-interface', 'NetworkInterfaceId'),
  'ec2:AttachVolume': onAttachment('AWS::EC2::Volume', 'volume', 'VolumeId'),
  'ec2:AuthorizeSecurityGroupEgress': onSecurityGroup,
  'ec2:AuthorizeSecurityGroupIngress': onSecurityGroup,
  'ec2:DescribeInstances': anywhere,
  'ec2:DescribeNetworkInterfaces': anywhere,
  'ec2:DescribeVolumes': anywhere,
  'ec2:RevokeSecurityGroupEgress': onSecurityGroup,
  'ec2:RevokeSecurityGroupIngress': onSecurityGroup,
  'ec2:TerminateInstances': onInstances,
  'kms:Decrypt': onKey,
  'kms:Encrypt': onKey,
  'logs:CreateLogStream': onLogStream,
  'logs:DeleteLogGroup': (inventory, { input }) => [
    {
      action: 'logs:DeleteLogGroup',
      resource: arn('logs', `log-group:${input.logGroupName}:log-stream:`, inventory.region),
    },
  ],
  'logs:PutLogEvents': onLogStream,
  'secretsmanager:DescribeSecret': onSecret(),
  'secretsmanager:GetSecretValue': onSecret('Decrypt'),
  'secretsmanager:ListSecretVersionIds': onSecret(),
  'secretsmanager:PutSecretValue': onSecret('GenerateDataKey', 'Decrypt'),
  'secretsmanager:UpdateSecretVersionStage': onSecret(),
  'ssm:GetParameter': onParameter,
  'sts:GetCallerIdentity': () => [],
};

/** All that a call needs IAM to allow. Throws for a call that is not mapped, since a guess could hide a missing grant. */
export function needsOf(inventory: Inventory, call: Call): Need[] {
  const mapping = call.service === 's3' ? s3Needs : MAPPINGS[`${call.service}:${call.action}`];
  const needs = mapping?.(inventory, call);
  if (!needs) throw new Error('test/sandbox/iam does not say what it needs');
  return needs;
}
