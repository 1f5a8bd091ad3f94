import { own } from './types';

/**
 * For commonly exported types: properties that CloudFormation updates in place, and the attributes that such an update
 * leaves alone. A change that is not listed counts as a possible replacement, so a gap here costs only an "unknown".
 */
const IN_PLACE: Record<string, { properties: string; attributes: string }> = {
  'AWS::DynamoDB::Table': {
    properties: 'BillingMode ProvisionedThroughput PointInTimeRecoverySpecification DeletionProtectionEnabled Tags',
    attributes: 'Arn',
  },
  'AWS::EC2::NetworkInterface': {
    properties: 'Description GroupSet SourceDestCheck Tags',
    attributes: 'Id PrimaryPrivateIpAddress',
  },
  'AWS::EC2::RouteTable': { properties: 'Tags', attributes: 'RouteTableId' },
  'AWS::EC2::SecurityGroup': {
    properties: 'SecurityGroupIngress SecurityGroupEgress Tags',
    attributes: 'GroupId VpcId',
  },
  'AWS::EC2::Subnet': {
    properties: 'MapPublicIpOnLaunch Tags',
    attributes: 'SubnetId VpcId AvailabilityZone CidrBlock',
  },
  'AWS::EC2::Volume': { properties: 'Iops Size Throughput VolumeType Tags', attributes: 'VolumeId' },
  'AWS::EC2::VPC': {
    properties: 'EnableDnsHostnames EnableDnsSupport Tags',
    attributes: 'VpcId CidrBlock DefaultSecurityGroup',
  },
  'AWS::IAM::Role': {
    properties: 'AssumeRolePolicyDocument Description ManagedPolicyArns MaxSessionDuration Policies Tags',
    attributes: 'Arn RoleId',
  },
  'AWS::KMS::Key': { properties: 'Description Enabled EnableKeyRotation KeyPolicy Tags', attributes: 'Arn KeyId' },
  'AWS::Lambda::Function': {
    properties: 'Code Description Environment Handler Layers MemorySize Role Runtime Timeout Tags',
    attributes: 'Arn',
  },
  'AWS::Logs::LogGroup': { properties: 'KmsKeyId RetentionInDays Tags', attributes: 'Arn' },
  'AWS::S3::Bucket': {
    properties: 'BucketEncryption LifecycleConfiguration PublicAccessBlockConfiguration VersioningConfiguration Tags',
    attributes: 'Arn DomainName RegionalDomainName',
  },
  'AWS::SecretsManager::Secret': {
    properties: 'Description GenerateSecretString KmsKeyId SecretString Tags',
    attributes: 'Id',
  },
  'AWS::SNS::Topic': { properties: 'DisplayName KmsMasterKeyId Subscription Tags', attributes: 'TopicArn TopicName' },
  'AWS::SQS::Queue': {
    properties: 'DelaySeconds KmsMasterKeyId MessageRetentionPeriod RedrivePolicy VisibilityTimeout Tags',
    attributes: 'Arn QueueName QueueUrl',
  },
};

/** Whether a change to the property is known to leave the attribute, or with none the `Ref`, as it is. */
export function survivesChange(type: string, property: string, attribute?: string): boolean {
  const known = own(IN_PLACE, type);
  if (!known?.properties.split(' ').includes(property)) return false;
  return attribute === undefined || known.attributes.split(' ').includes(attribute);
}
