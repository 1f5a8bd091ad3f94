// The package as a user gets it: installed outside the checkout, with nothing of ours but what it ships.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { list } from 'tar';
import { parseAttemptPhysicalId } from '../../lib/model/heartbeat/wait-address';
import { RESOURCE_TYPES } from '../../lib/model/layout';
import { until, ZONES_CONTEXT } from '../sandbox';
import { ClusterRig, succeeded } from '../support/cluster-rig';
import { printedBy, run } from '../support/run';
import { readJson, ROOT, TARBALL } from './api';

jest.setTimeout(600_000);

const { version, peerDependencies } = readJson(join(ROOT, 'package.json'));
const LOWEST_CDK = peerDependencies['aws-cdk-lib'].replace('^', '');
const NEWER_CDK = '2.278.0';

const rig = new ClusterRig();
beforeAll(() => rig.start());
afterAll(() => rig.stop());

/** With this shell's variables, which say where npm's registry is. */
function inShell(cwd: string, program: string, ...args: string[]): Promise<unknown> {
  return promisify(execFile)(program, args, { cwd }).catch(({ message, stdout }) => {
    throw new Error(`${message}${stdout}`);
  });
}

/** The working tree as a repository, without what git ignores. */
async function gitUrl(): Promise<string> {
  const repository = join(rig.sandbox.directory, 'repository');
  for (const name of readdirSync(ROOT).filter((each) => !['.git', '.cache', 'node_modules'].includes(each))) {
    cpSync(join(ROOT, name), join(repository, name), { recursive: true });
  }
  const git = (...args: string[]) => inShell(repository, 'git', '-c', 'user.name=Test', '-c', 'user.email=', ...args);
  await git('init');
  await git('add', '--all');
  await git('commit', '--message', 'Everything');
  return `git+file://${repository}`;
}

async function newApp(stack: string, ...packages: string[]): Promise<string> {
  const directory = join(rig.sandbox.directory, stack);
  mkdirSync(directory);
  const release = { sha256: (await rig.mirror.publish(rig.build)).sha256, mirror: rig.mirror.url };
  const files = {
    'package.json': '{ "private": true }',
    'cdk.json': JSON.stringify({ app: 'node app.js', context: ZONES_CONTEXT }),
    'app.ts': `
      import { App, Duration, Stack, Validations } from 'aws-cdk-lib';
      import { Vpc } from 'aws-cdk-lib/aws-ec2';
      import { EtcdCluster, EtcdVersion, HeartbeatWaitCondition } from 'cdk-etcd';
      import { AwsSolutionsChecks } from 'cdk-nag';

      const stack = new Stack(new App(), '${stack}');
      const version = EtcdVersion.of('${rig.build.version}', ${JSON.stringify(release)});
      const vpc = new Vpc(stack, 'Vpc');
      new EtcdCluster(stack, 'Etcd', { vpc, version, nodeGroups: [{ name: 'a', members: 1 }] });
      new HeartbeatWaitCondition(stack, 'Job', { timeout: Duration.hours(1) });

      Validations.of(vpc).acknowledge({ id: 'AwsSolutions-VPC7', reason: 'Nobody reads its flows.' });
      const { violations } = new AwsSolutionsChecks().validateScope(stack);
      if (violations.length > 0) throw new Error(JSON.stringify(violations));`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  await inShell(
    directory,
    'npm',
    'install',
    '--no-audit',
    '--prefer-offline',
    'constructs@10',
    'cdk-nag@3.1',
    ...packages,
  );
  return directory;
}

test('the tarball holds the library, the two commands and the manual, and no tests', async () => {
  const paths: string[] = [];
  await list({ file: TARBALL, onReadEntry: ({ path }) => paths.push(path.replace('package/', '')) });

  expect(new Set(paths.map((path) => path.split('/')[0]))).toEqual(
    new Set([
      ...['.jsii', 'API.md', 'CHANGELOG.md', 'LICENSE', 'README.md', 'package.json'],
      ...['bundles', 'dist', 'docs', 'examples', 'node_modules', 'rosetta'],
    ]),
  );
  expect(paths.filter((path) => /test|sandbox/.test(path) && !path.startsWith('docs/'))).toEqual([]);
  expect(paths).toContain('bundles/NOTICES.txt');
});

test.each([
  { from: 'the tarball', stack: 'Tarball', cdk: NEWER_CDK, source: async () => TARBALL },
  { from: 'a git URL', stack: 'Git', cdk: LOWEST_CDK, source: gitUrl },
])(
  'from $from, on aws-cdk-lib $cdk, it compiles and deploys, and both commands run',
  async ({ stack, cdk, source }) => {
    const { sandbox } = rig;
    const app = await newApp(stack, `aws-cdk-lib@${cdk}`, await source());
    const command = async (name: string, ...args: string[]) =>
      printedBy(await run(join(app, 'node_modules/.bin', name), args, sandbox.env));
    const types = ['--types', 'node', '--typeRoots', join(ROOT, 'node_modules/@types')];
    await inShell(app, join(ROOT, 'node_modules/.bin/tsc'), 'app.ts', '--strict', '--module', 'node16', ...types);

    const deploying = sandbox.cdk(['deploy', '--require-approval', 'never'], { cwd: app });
    const job = until('the wait', () => jobAddress(stack), 240_000);
    const wait = await Promise.race([job, deploying.then(succeeded)]);
    await until('the wait to open', () => command('cdk-etcd-agent', 'succeed', '--wait', wait).then(() => true));
    succeeded(await deploying);

    expect(await command('cdk-etcd', '--version')).toBe(`${version}\n`);
    await until('health', async () => (await command('cdk-etcd', 'status', stack)).includes(`${stack}/Etcd: healthy`));
  },
);

function jobAddress(stack: string): string | undefined {
  const isJob = ({ type, logicalId }: any) => type === RESOURCE_TYPES.attempt && logicalId.startsWith('Job');
  const address = parseAttemptPhysicalId(rig.sandbox.stack(stack)?.resources.find(isJob)?.physicalId ?? '');
  return address && `s3://${address.bucket}/${address.prefix}`;
}
