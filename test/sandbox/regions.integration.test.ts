import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { EC2 } from '@aws-sdk/client-ec2';
import { KMS } from '@aws-sdk/client-kms';
import { S3 } from '@aws-sdk/client-s3';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { OPERATOR_ROLE, Operators } from '../support/operators';
import { cdkEtcd } from '../support/run';
import { createVault, type Vault } from '../support/vault';
import { processTier, Sandbox, until } from '.';

/** The first run downloads the tools. */
const START_TIMEOUT_MS = 600_000;

let east: Sandbox;
let west: Sandbox;
let vault: Vault;
beforeAll(async () => {
  const options = () => ({ tier: processTier({ boot: () => undefined }) });
  east = await Sandbox.start(options());
  west = await east.addRegion('us-west-2', options());
  vault = await createVault(west);
}, START_TIMEOUT_MS);
afterAll(() => east?.stop());

const OBJECT = { Bucket: 'vault', Key: 'one' };
const Plaintext = Buffer.from('secret');
const allowing = (Action: string, Resource: string) => ({
  Version: '2012-10-17',
  Statement: [{ Effect: 'Allow', Action, Resource }],
});
const nameOf = (failing: Promise<unknown>) => failing.then(String, ({ name }) => name);
const endOf = (request: Promise<unknown>) => request.then(() => 'answered', String);

async function create(sandbox: Sandbox, StackName: string, Resources: object): Promise<void> {
  const TemplateBody = JSON.stringify({ Resources });
  await new CloudFormation(sandbox.clientConfig).createStack({ StackName, TemplateBody });
  await until(`${StackName} to settle`, () => !sandbox.stack(StackName)!.status.endsWith('IN_PROGRESS'));
  expect(sandbox.stack(StackName)!.events.filter(({ status }) => status.endsWith('FAILED'))).toEqual([]);
}

test('a bucket is served in its own Region, and the other redirects there', async () => {
  await expect(new S3(east.clientConfig).putObject({ ...OBJECT, Body: 'a' })).rejects.toMatchObject({
    name: 'PermanentRedirect',
    $response: { statusCode: 301, headers: { 'x-amz-bucket-region': 'us-west-2' } },
  });
  const following = new S3({ ...east.clientConfig, followRegionRedirects: true });
  await following.putObject({ ...OBJECT, Body: 'b' });

  expect(await following.headObject(OBJECT)).toMatchObject({ ContentLength: 1 });
  expect(west.calls.at(-1)).toMatchObject({ action: 'HeadObject' });
  expect(await following.getBucketLocation(OBJECT)).toMatchObject({ LocationConstraint: 'us-west-2' });
  expect(await nameOf(new S3(east.clientConfig).createBucket({ Bucket: 'vault' }))).toBe('BucketAlreadyOwnedByYou');
});

test('a key or a secret is unknown in the other Region', async () => {
  const [kms, secrets] = [new KMS(east.clientConfig), new SecretsManager(east.clientConfig)];
  const { CiphertextBlob } = await new KMS(west.clientConfig).encrypt({ KeyId: vault.keyArn, Plaintext });

  expect([vault.keyArn, vault.secretArn].map((arn) => arn.split(':')[3])).toEqual(['us-west-2', 'us-west-2']);
  await expect(kms.decrypt({ CiphertextBlob })).rejects.toThrow();
  for (const KeyId of [vault.keyArn, vault.keyArn.split('/')[1]]) {
    expect(await nameOf(kms.encrypt({ KeyId, Plaintext }))).toBe('NotFoundException');
  }
  await secrets.createSecret({ Name: 'vault', SecretString: 'a namesake' });
  expect(await nameOf(secrets.getSecretValue({ SecretId: vault.secretArn }))).toBe('ResourceNotFoundException');
});

test("a role's calls into the other Region are judged by its policies", async () => {
  const Policies = [{ PolicyName: 'own', PolicyDocument: allowing('kms:Encrypt', vault.keyArn) }];
  await create(east, 'Roles', { Worker: { Type: 'AWS::IAM::Role', Properties: { RoleName: 'worker', Policies } } });
  const kms = new KMS({ ...east.clientConfigOf('worker'), region: west.region });

  const { CiphertextBlob } = await kms.encrypt({ KeyId: vault.keyArn, Plaintext });
  await kms.decrypt({ KeyId: vault.keyArn, CiphertextBlob });

  expect(await east.audit.takeFindings()).toEqual([
    `worker, calling kms:Decrypt, is denied kms:Decrypt on ${vault.keyArn}`,
  ]);
});

test("the CLI's calls are judged by the operators' role of the stack in the Region that they go to", async () => {
  const operatorMay = (action: string) => ({
    [OPERATOR_ROLE]: { Type: 'AWS::IAM::Role' },
    [`${OPERATOR_ROLE}Policy`]: {
      Type: 'AWS::IAM::Policy',
      Properties: { PolicyDocument: allowing(action, '*'), Roles: [{ Ref: OPERATOR_ROLE }] },
    },
  });
  await create(east, 'Main', operatorMay('cloudformation:*'));
  await create(west, 'Main', operatorMay('cloudformation:DescribeStacks'));
  new Operators(new Set(['Main'])).answerForCli(east);

  await cdkEtcd(east.env, 'status', 'Main');
  expect(await east.audit.takeFindings()).toEqual([]);
  await cdkEtcd(east.env, 'status', 'Main', '--region', west.region);
  expect(await east.audit.takeFindings()).toEqual([expect.stringMatching(/denied \S+ListStackResources.*us-west-2/)]);
});

test('a Region that is taken away runs and answers nothing, and comes back with what it held', async () => {
  const AvailabilityZone = { 'Fn::Select': [0, { 'Fn::GetAZs': '' }] };
  const Arn = { 'Fn::GetAtt': ['Job', 'Arn'] };
  const Code = { ZipFile: "exports.handler = async () => console.log('ran in', process.env.AWS_REGION)" };
  const resource = (type: string, Properties: object) => ({ Type: `AWS::${type}`, Properties });
  await create(west, 'Busy', {
    Subnet: resource('EC2::Subnet', { AvailabilityZone }),
    Volume: resource('EC2::Volume', { AvailabilityZone, Size: 1 }),
    Launch: resource('EC2::LaunchTemplate', { LaunchTemplateData: { ImageId: 'ami-1', InstanceType: 't3.small' } }),
    Group: resource('AutoScaling::AutoScalingGroup', {
      ...{ MinSize: 1, MaxSize: 1, VPCZoneIdentifier: [{ Ref: 'Subnet' }] },
      LaunchTemplate: { LaunchTemplateId: { Ref: 'Launch' }, Version: '1' },
    }),
    Job: resource('Lambda::Function', { Code, Runtime: 'nodejs24.x', Handler: 'index.handler', Role: 'worker' }),
    Rule: resource('Events::Rule', { ScheduleExpression: 'rate(1 hour)', Targets: [{ Id: 'job', Arn }] }),
    Permission: resource('Lambda::Permission', {
      ...{ Action: 'lambda:InvokeFunction', Principal: 'events.amazonaws.com', FunctionName: Arn },
    }),
  });
  const config = { ...east.clientConfig, region: west.region, maxAttempts: 1 };
  const [s3, ec2] = [new S3(config), new EC2(config)];
  const attach = (InstanceId?: string) =>
    ec2.attachVolume({ InstanceId, VolumeId: west.volumes()[0]!.volumeId, Device: '/dev/sdf' });
  await attach(west.instances()[0]!.instanceId);
  await s3.putObject({ ...OBJECT, Body: 'kept' });
  const release = west.holdRequests(({ path }) => path === '/vault/held');
  const held = endOf(s3.getObject({ ...OBJECT, Key: 'held' }));
  await until('the request to arrive', () => west.calls.at(-1)?.path === '/vault/held');

  const bringBack = await west.takeAway();
  release();
  await east.clock.advance(3 * 3_600_000);

  const asked = [s3.getObject(OBJECT), ec2.describeVolumes(), new KMS(config).listKeys()];
  expect(await Promise.all([held, ...asked.map(endOf)])).toEqual(Array(4).fill(expect.stringContaining('ECONNRESET')));
  expect(west.instances()).toMatchObject([{ state: 'terminated' }]);
  expect(west.lambdaLogs()).toBe('');
  await new KMS({ ...west.clientConfig, region: east.region }).listKeys();

  await bringBack();

  expect(west.instances()).toMatchObject([{ state: 'terminated' }, { state: 'running', zone: 'us-west-2a' }]);
  await attach(west.instances()[1]!.instanceId);
  expect(await (await s3.getObject(OBJECT)).Body!.transformToString()).toBe('kept');
  await until('the schedule to resume', () => west.lambdaLogs().includes('ran in us-west-2'));
});
