// Every block of TypeScript in the manual compiles, and synthesizes.
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import ts from 'typescript';
import * as library from '../../lib';
import { ENV } from '../support/synth';
import { blocksOf, PAGES, ROOT } from './pages';

const IMPORTS = `
  import { App, Duration, RemovalPolicy, Size, Stack, Validations } from 'aws-cdk-lib';
  import { aws_ec2 as ec2, aws_iam as iam, aws_kms as kms, aws_s3 as s3, aws_s3_assets as assets, aws_sns as sns } from 'aws-cdk-lib';
  import { aws_secretsmanager as secretsmanager, aws_sns_subscriptions as subscriptions } from 'aws-cdk-lib';
  import { ${Object.keys(library).join(', ')} } from 'cdk-etcd';`;

const machine = (id: string) =>
  `new ec2.Instance(this, '${id}', { vpc, instanceType: new ec2.InstanceType('m6i.large'), machineImage: ec2.MachineImage.latestAmazonLinux2023(), userDataCausesReplacement: true })`;

/** What a block may take for granted. */
const GIVEN = {
  vpc: "new ec2.Vpc(this, 'GivenVpc')",
  version: "EtcdVersion.of('3.6.14')",
  controlPlane: machine('ControlPlane'),
  instance: machine('Instance'),
  prometheus: machine('Prometheus'),
  oldEtcdSecurityGroup: "new ec2.SecurityGroup(this, 'OldGroup', { vpc })",
  role: "new iam.Role(this, 'Role', { assumedBy: new iam.AccountRootPrincipal() })",
  key: "new kms.Key(this, 'Key')",
  oldKey: "new kms.Key(this, 'OldKey')",
  token: "new secretsmanager.Secret(this, 'Token')",
  topic: "new sns.Topic(this, 'Topic')",
  service: "new sns.Topic(this, 'Service')",
  shared: 'this',
  web: "new Stack(this.node.root, 'Web', { env: { account: this.account, region: this.region } })",
  sha256: `'${'a'.repeat(64)}'`,
  sha256Arm64: `'${'b'.repeat(64)}'`,
  ageRecipient: "'age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p'",
  etcd: "new EtcdCluster(this, 'GivenEtcd', { vpc, version })",
};

/** A block that makes its own App stands as it is. Any other is the body of a stack's method. */
function moduleOf(block: string): string {
  if (block.includes('new App()')) return `${block}\nexport const root = stack.node.root;`;
  const isTaken = (name: string) => new RegExp(`\\b${name}\\b`).test(block) && !block.includes(`const ${name} `);
  const given = Object.entries(GIVEN).filter(([name]) => ['vpc', 'version'].includes(name) || isTaken(name));
  return `${IMPORTS}
    export function build(this: Stack) {
      ${given.map(([name, value]) => `const ${name} = ${value};`).join('\n')}
      { ${block.replace(/^import .*/gm, '')} }
    }`;
}

const SNIPPETS = PAGES.flatMap((page) =>
  blocksOf(page, 'ts').map((block, index) => {
    // That page shows a test, which only has to compile.
    const isTest = page === 'docs/dev/sandbox.md';
    const path = join(ROOT, 'test/docs', `${page.replace(/\W/g, '-')}-${index + 1}.ts`);
    return { name: `${page}, block ${index + 1}`, path, isTest, source: isTest ? block : moduleOf(block) };
  }),
);

test('they compile', () => {
  const { config } = ts.readConfigFile(join(ROOT, 'test/tsconfig.json'), ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, join(ROOT, 'test'));
  const sources = new Map(SNIPPETS.map(({ path, source }) => [path, source]));
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => sources.get(path) ?? ts.sys.readFile(path);
  const program = ts.createProgram([...sources.keys()], options, host);

  const errors = [...sources.keys()].flatMap((path) => {
    const file = program.getSourceFile(path)!;
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
  });

  expect(ts.formatDiagnostics(errors, host)).toBe('');
}, 180_000);

test.each(SNIPPETS.filter(({ isTest }) => !isTest))('$name synthesizes', ({ source }) => {
  Object.assign(process.env, { CDK_DEFAULT_ACCOUNT: ENV.account, CDK_DEFAULT_REGION: ENV.region });
  // A page's paths are those of an app that has copied the examples.
  const placed = source.replace("path: '", `path: '${ROOT}/examples/`);
  const exported: { build?: (this: Stack) => void; root?: App } = {};
  new Function('exports', 'require', ts.transpile(placed, { module: ts.ModuleKind.CommonJS }))(exported, require);
  const app = exported.root ?? new App();
  exported.build?.call(new Stack(app, 'MyStack', { env: ENV }));

  const messages = app.synth().stacks.flatMap((stack) => stack.messages.map(({ entry }) => String(entry.data)));
  // These two are what their examples show.
  expect(messages.filter((message) => !/ack: cdk-etcd:(skipStages|retiredExport)/.test(message))).toEqual([]);
});
