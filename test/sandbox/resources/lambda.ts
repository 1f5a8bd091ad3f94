import { GetObjectCommand } from '@aws-sdk/client-s3';
import { unzipSync } from 'fflate';
import { mkdir, mkdtemp, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { requireKnownKeys, Unmodelled } from '../errors';
import { LambdaFunction, type FunctionConfig } from '../lambda/function';
import { nameIn, physicalName, type Context, type ResourceTypes } from './type';

const SDK = resolve(__dirname, '../../../node_modules/@aws-sdk');
const LARGEST_ENVIRONMENT = 4096;
const LONGEST_TIMEOUT_SECONDS = 900;

export const lambdaTypes: ResourceTypes = {
  'AWS::Lambda::Function': {
    properties: `FunctionName Code Handler Runtime Role Timeout MemorySize Environment Description Architectures
      LoggingConfig EphemeralStorage TracingConfig VpcConfig KmsKeyArn Tags`,
    replacedBy: 'FunctionName',
    async create(context) {
      const name = physicalName(context, context.properties.FunctionName);
      const created = new LambdaFunction(context.cloud, await configure(context, name));
      context.cloud.functions.set(created.arn, created);
      return { physicalId: name, attributes: { Arn: created.arn } };
    },
    async update(context) {
      const { cloud, resource } = context;
      await cloud.functions.get(resource.attributes.Arn)?.reconfigure(await configure(context, resource.physicalId!));
    },
    async delete({ cloud, resource }) {
      await cloud.functions.get(resource.attributes.Arn)?.stop();
      cloud.functions.delete(resource.attributes.Arn);
    },
  },

  'AWS::Lambda::Permission': {
    properties: 'Action FunctionName Principal SourceArn SourceAccount',
    replacedBy: 'Action FunctionName Principal SourceArn SourceAccount',
    create(context) {
      const functionArn = context.cloud.arn('lambda', `function:${nameIn(context.properties.FunctionName)}`);
      if (!context.cloud.functions.has(functionArn)) throw new Error(`Function not found: ${functionArn}`);
      return { physicalId: physicalName(context) };
    },
  },
};

async function configure(context: Context, name: string): Promise<FunctionConfig> {
  const { Runtime, Handler, Role, Timeout = 3, MemorySize = 128, Environment } = context.properties;
  const environment = Environment?.Variables ?? {};
  if (!String(Runtime).startsWith('nodejs')) throw new Unmodelled(`the Lambda runtime ${Runtime}`);
  if (Number(Timeout) > LONGEST_TIMEOUT_SECONDS) throw new Error(`Timeout must be at most ${LONGEST_TIMEOUT_SECONDS}`);
  if (Buffer.byteLength(JSON.stringify(environment)) > LARGEST_ENVIRONMENT) {
    throw new Error('The environment variables you have provided exceeded the 4KB limit.');
  }

  const directory = await mkdtemp(join(context.cloud.directory, 'lambda-'));
  const codeDirectory = join(directory, 'task');
  const runtimeModules = join(directory, 'node_modules');
  await mkdir(runtimeModules);
  await symlink(SDK, join(runtimeModules, '@aws-sdk'));
  for (const [path, contents] of Object.entries(await codeFiles(context))) {
    if (path.endsWith('/')) continue;
    const file = join(codeDirectory, resolve('/', path));
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, contents);
  }
  return {
    ...{ name, codeDirectory, runtimeModules, environment },
    logicalId: context.resource.logicalId,
    handler: Handler,
    roleName: nameIn(Role),
    isInVpc: 'VpcConfig' in context.properties,
    timeoutSeconds: Number(Timeout),
    memoryMiB: Number(MemorySize),
  };
}

async function codeFiles({ cloud, properties: { Code } }: Context): Promise<Record<string, Uint8Array | string>> {
  requireKnownKeys("a function's Code", Code, ['ZipFile', 'S3Bucket', 'S3Key']);
  if (Code.ZipFile) return { 'index.js': Code.ZipFile };
  const { Body } = await cloud.clients.s3.send(new GetObjectCommand({ Bucket: Code.S3Bucket, Key: Code.S3Key }));
  return unzipSync(await Body!.transformToByteArray());
}
