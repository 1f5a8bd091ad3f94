// The apps in examples/, and the one that `npm start` deploys, as cdk-nag and cfn-lint see them.
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { ensurePython } from '../sandbox/tools/python';
import { run } from '../support/run';
import { ENV, newCluster } from '../support/synth';
import { ROOT } from './pages';

const APPS = ['bin/app.ts', ...readdirSync(join(ROOT, 'examples')).map((name) => `examples/${name}`)].filter((name) =>
  name.endsWith('.ts'),
);
Object.assign(process.env, { CDK_DEFAULT_ACCOUNT: ENV.account, CDK_DEFAULT_REGION: ENV.region });

/** docs/security.md gives users the same list. */
const ACKNOWLEDGED = {
  'The CDK writes a DependsOn for every resource of a construct, and for the role of every function': /^W3005 /,
  "The CDK's Vpc names its zones wherever the stack has a Region, and a volume must be in its subnet's": /^W3010 /,
  "This cfn-lint is older than the property, which the newest CDK's CfnAlarm has": /^E3002 .*'WarmUpConfiguration' was/,
};

async function load(name: string): Promise<App> {
  return (await import(join(ROOT, name))).app;
}

function nagFindings(app: App): string[] {
  app.synth();
  const { violations } = new AwsSolutionsChecks().validateScope(app);
  return violations.flatMap(({ ruleName, violatingResources }) =>
    violatingResources.map(({ constructPath }) => `${ruleName} ${constructPath}`),
  );
}

async function lintFindings(...templates: string[]): Promise<string[]> {
  const main = ['-W', 'ignore', '-c', 'from cfnlint.runner import main; main()'];
  const { stdout, stderr } = await run(await ensurePython(), [...main, '--format', 'json', '--template', ...templates]);
  expect(stderr).toBe('');
  return JSON.parse(stdout).map(({ Rule, Message, Location }: any) => `${Rule.Id} ${Location.Path[1]}: ${Message}`);
}

test.each(APPS)("cdk-nag's AwsSolutions pack finds nothing in %s", async (name) => {
  expect(nagFindings(await load(name))).toEqual([]);
});

test("the cluster acknowledges nothing of the user's, such as a VPC without flow logs", () => {
  expect(nagFindings(newCluster().stack.node.root as App)).toEqual(['AwsSolutions-VPC7 Main/Vpc/Resource']);
});

test('cfn-lint finds nothing in any of them, and does find a wrong property', async () => {
  const stacks = (await Promise.all(APPS.map(load))).flatMap((app) => app.synth().stacksRecursively);
  const wrong = join(new App().outdir, 'wrong.json');
  writeFileSync(wrong, JSON.stringify({ Resources: { Wrong: { Type: 'AWS::SNS::Topic', Properties: { Size: 1 } } } }));

  const findings = await lintFindings(wrong, ...stacks.map(({ templateFullPath }) => templateFullPath));

  const acknowledged = Object.values(ACKNOWLEDGED);
  expect(findings.filter((finding) => !acknowledged.some((pattern) => pattern.test(finding)))).toEqual([
    expect.stringMatching(/^E3002 Wrong/),
  ]);
  for (const pattern of acknowledged) expect(findings).toContainEqual(expect.stringMatching(pattern));
}, 300_000);
