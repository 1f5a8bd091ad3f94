import { existsSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { App, CfnOutput, Stack, Stage } from 'aws-cdk-lib';
import { CfnTopic } from 'aws-cdk-lib/aws-sns';
import { OPERATOR } from '../sandbox/front/principals';
import { TestAccount, topic } from '../sandbox/support/test-account';
import { BUNDLES, run, USER_NODE, type Finished } from '../support/run';

const fixture = (name: string) => join(__dirname, '../fixtures/exports', name);
const [BEFORE, AFTER] = [fixture('etcd-before.yaml'), fixture('etcd-after.yaml')];

let account: TestAccount;
const scratch = (name: string) => join(account.cloud.directory, name);
const valueOf = (name: string) => account.cloud.cloudFormation.exports.find(name)?.value;

function exports(...args: string[]): Promise<Finished> {
  const { endpoint, region, credentials } = account.cloud.clientConfig(OPERATOR);
  const keys = { AWS_ACCESS_KEY_ID: credentials.accessKeyId, AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey };
  const noProfile = { AWS_CONFIG_FILE: '/dev/null', AWS_SHARED_CREDENTIALS_FILE: '/dev/null' };
  const env = { AWS_ENDPOINT_URL: endpoint, AWS_REGION: region, ...keys, ...noProfile };
  return run(USER_NODE, [join(BUNDLES, 'cdk-etcd.js'), 'exports', ...args], env, account.cloud.directory);
}
const check = (template: string, ...args: string[]) => exports('check', 'Etcd', '--template', template, ...args);
const sync = (...args: string[]) => exports('sync', 'Etcd', '--file', scratch('exports.json'), ...args);

function saved(name: string, content: string | Buffer): string {
  writeFileSync(scratch(name), content);
  return scratch(name);
}

async function update(path: string, Port = '2379'): Promise<string> {
  const Parameters = [{ ParameterKey: 'Port', ParameterValue: Port }];
  await account.cfn.updateStack({ StackName: 'Etcd', TemplateBody: readFileSync(path, 'utf8'), Parameters });
  return account.settled('Etcd');
}

function importing(stack: string, ...names: string[]): Promise<string> {
  const topics = names.map((name, index) => [`T${index}`, topic({ DisplayName: { 'Fn::ImportValue': name } })]);
  return account.deploy(Object.fromEntries(topics), {}, stack);
}

beforeEach(async () => {
  account = await TestAccount.start();
  await account.cfn.createStack({ StackName: 'Etcd', TemplateBody: readFileSync(BEFORE, 'utf8') });
  await account.settled('Etcd');
  await importing('ControlPlane', 'Etcd-Etcd0PrivateIP', 'Etcd-Url', 'Etcd-VpcId');
});
afterEach(() => TestAccount.stopAll());

test('a plain template is caught, patched and deployed, and let go of later', async () => {
  const address = valueOf('Etcd-Etcd0PrivateIP');
  const template = saved('etcd.yaml', `\uFEFF${readFileSync(AFTER, 'utf8').replaceAll('\n', '\r\n')}`);
  const caught = await check(template, '--parameter', 'Port=80');
  expect(caught).toMatchObject({ code: 1, stderr: '' });
  expect(caught.stdout).toContain(
    `REMOVED  Etcd-Etcd0PrivateIP\n  value        ${address}\n  imported by  ControlPlane`,
  );
  expect(caught.stdout).toContain('https://etcd.internal:2379 -> http://etcd.internal:80');

  const patched = scratch('etcd.patched.yaml');
  expect(await sync('--template', template, '--parameter', 'Port=80')).toMatchObject({ code: 0, stderr: '' });
  expect(await update(patched, '80')).toBe('UPDATE_COMPLETE');
  expect([valueOf('Etcd-Etcd0PrivateIP'), valueOf('Etcd-Url')]).toEqual([address, 'https://etcd.internal:2379']);
  expect((await sync('--template', patched)).stderr).toContain('has kept exports in it already');

  await importing('ControlPlane', 'Etcd-VpcId');
  const { stacks } = JSON.parse((await sync('--template', template, '--json')).stdout);
  expect(stacks[0].dropped).toEqual(['Etcd-Etcd0PrivateIP', 'Etcd-Url']);
  expect(await update(patched, '80')).toBe('UPDATE_COMPLETE');
  expect([valueOf('Etcd-Etcd0PrivateIP'), valueOf('Etcd-Url')]).toEqual([undefined, 'http://etcd.internal:80']);
});

test('a possible replacement is unknown until it is allowed or pinned', async () => {
  const template = saved('moved.yaml', readFileSync(BEFORE, 'utf8').replace('10.0.0.0/24', '10.0.1.0/24'));
  const { code, stdout } = await check(template, '--json');
  expect([code, JSON.parse(stdout).verdict]).toEqual([1, 'unknown']);
  expect((await check(template, '--allow-unknown')).code).toBe(0);
  expect(await update(template)).toBe('UPDATE_ROLLBACK_COMPLETE');

  const args = ['--template', template, '--out', scratch('out.yaml')];
  expect(await sync(...args)).toMatchObject({ code: 1, stdout: expect.stringContaining('Not known to be safe') });
  expect((await sync(...args, '--pin', 'Etcd-Etcd0PrivateIP')).code).toBe(0);
  expect(await update(scratch('out.yaml'))).toBe('UPDATE_COMPLETE');
});

test('importers past the first page are named', async () => {
  await Promise.all(Array.from({ length: 101 }, (_, index) => importing(`Worker${index}`, 'Etcd-Etcd0PrivateIP')));
  expect(JSON.parse((await check(AFTER, '--json')).stdout).stacks[0].exports[0].importedBy).toHaveLength(102);
});

test.each(['AccessDenied', 'ValidationError'])('%s from ListImports is not "no importers"', async (code) => {
  account.cloud.front.failRequests(({ action }) => action === 'ListImports', { status: 400, code });
  const failed = {
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^cdk-etcd: Cannot tell which stacks import .*\n$/),
  };
  expect(await check(AFTER)).toEqual(failed);
  expect(await sync()).toEqual(failed);
  expect(existsSync(scratch('exports.json'))).toBe(false);
});

test('throttling is waited out', async () => {
  let refusals = 3;
  const match = ({ action }: { action: string }) => action === 'ListImports' && refusals-- > 0;
  account.cloud.front.failRequests(match, { status: 400, code: 'Throttling' });
  expect(await check(BEFORE)).toEqual({ code: 0, stdout: 'Etcd: 3 of 3 imported exports are safe.\n', stderr: '' });
});

test("an assembly's stages are searched, and its account is checked", async () => {
  const assembly = (name: string, accountId: string) => {
    const app = new App({ outdir: scratch(name) });
    const stage = new Stage(app, 'Prod', { env: { account: accountId } });
    const stack = new Stack(stage, 'Data', { stackName: 'Etcd' });
    new CfnOutput(stack, 'Url', { value: 'https://etcd.internal:2379', exportName: 'Etcd-Url' });
    [stack, new Stack(stage, 'New')].forEach((each) => new CfnTopic(each, 'Topic'));
    return app.synth().directory;
  };
  const { stdout } = await exports('check', '--template', assembly('ours', '123456789012'));
  expect(stdout).toContain('Etcd: 1 of 3 imported exports are safe.');
  expect(stdout).toContain('Prod-New: not deployed in us-east-1');
  expect(await exports('check', '--template', assembly('theirs', '210987654321'), 'Prod/New')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('is for account 210987654321, but the credentials are for 123456789012'),
  });
});

test('sync of a named stack reads cdk.out if that has it', async () => {
  const synthesize = (stackName: string) => {
    const app = new App({ outdir: scratch('cdk.out') });
    const stack = new Stack(app, stackName);
    new CfnTopic(stack, 'Topic');
    new CfnOutput(stack, 'Url', { value: 'https://moved:2379', exportName: 'Etcd-Url' });
    app.synth();
  };

  synthesize('Another');
  expect((await sync()).stdout).toMatch(/^recorded +Etcd-Url/m);

  synthesize('Etcd');
  expect(await sync()).toMatchObject({ stderr: '', stdout: expect.stringMatching(/^pinned +Etcd-Url/m) });
});

test('mistakes get one line, and exit 1 or 2', async () => {
  truncateSync(saved('huge.json', ''), 2 ** 31);
  const cases: [() => Promise<Finished>, number, string][] = [
    [() => exports('check', 'Etcd'), 1, '--template cdk.out. Run cdk synth'],
    [() => exports('sync', ' '), 2, 'name is empty'],
    [() => exports('check', '--template', AFTER), 2, 'name a stack'],
    [() => check(AFTER, '--parameter', 'Port'), 2, 'Give Name=value'],
    [() => check(AFTER, '--parameter', 'Prot=1'), 2, "names 'Prot'"],
    [() => sync('--template', saved('t.yaml', readFileSync(AFTER)), '--out', scratch('t.yaml')), 2, 'another path'],
    [() => exports('check', 'Typo', '--template', AFTER), 1, "no stack named 'Typo' in us-east-1"],
    [() => check(scratch('missing.yaml')), 1, 'Cannot read --template'],
    [() => check(account.cloud.directory), 1, 'is not a cloud assembly'],
    [() => check(scratch('huge.json')), 1, 'larger than 1 MB'],
    [() => check(saved('wide.json', Buffer.from('\uFEFF{}', 'utf16le'))), 1, 'as UTF-8'],
    [() => sync('--pin', 'Typo'), 1, 'not an imported export'],
    [() => sync('--file', scratch('other.json')), 2, '--file takes one value'],
    [() => exports('sync', 'Etcd', '--file', saved('conflict.json', '<<<<<<< HEAD\n')), 1, 'merge conflict at line 1'],
  ];
  for (const [command, code, message] of cases) {
    const result = await command();
    expect(result).toEqual({ code, stdout: '', stderr: expect.stringContaining(message) });
    expect(result.stderr.trimEnd()).not.toContain('\n');
  }
});
