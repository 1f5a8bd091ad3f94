import { ACCOUNT, arn, REGION } from '../account';
import { resourceIn, type Inventory, type Need } from './inventory';

/** What KMS gives a key that is made without a policy. */
const DEFAULT_KEY_POLICY = {
  Version: '2012-10-17',
  Statement: [{ Effect: 'Allow', Principal: { AWS: arn('iam', 'root') }, Action: 'kms:*', Resource: '*' }],
};

interface KeyUse {
  /** An id, an alias, or the ARN of either. */
  readonly key: string;
  readonly encryptionContext?: Readonly<Record<string, string>>;
  /** The service that calls KMS in the caller's name. */
  readonly via?: string;
}

export function kmsNeeds(
  inventory: Inventory,
  actions: string[],
  { key, encryptionContext = {}, via }: KeyUse,
): Need[] {
  const alias = /alias\/.*/.exec(key)?.[0];
  // The policy of a key that AWS manages lets the whole account use it through its service.
  if (via && alias?.startsWith('alias/aws/')) return [];
  const target = alias ? resourceIn(inventory, 'AWS::KMS::Alias', alias)?.properties.TargetKeyId : key;
  if (!target) throw new Error(`no template makes the key alias ${alias}`);
  const id: string = target.split('/').at(-1);
  const pairs = Object.entries(encryptionContext);
  const context = {
    'kms:CallerAccount': ACCOUNT,
    ...(via && { 'kms:ViaService': `${via}.${inventory.region ?? REGION}.amazonaws.com` }),
    // KMS sets this when a service asks for a grant in the caller's name.
    ...(via && actions.includes('CreateGrant') && { 'kms:GrantIsForAWSResource': 'true' }),
    ...(pairs.length > 0 && { 'kms:EncryptionContextKeys': Object.keys(encryptionContext) }),
    ...Object.fromEntries(pairs.map(([name, value]) => [`kms:EncryptionContext:${name}`, value])),
  };
  const resourcePolicy = resourceIn(inventory, 'AWS::KMS::Key', id)?.properties.KeyPolicy ?? DEFAULT_KEY_POLICY;
  return actions.map((name) => ({
    action: `kms:${name}`,
    resource: arn('kms', `key/${id}`, inventory.region),
    context,
    resourcePolicy,
  }));
}
