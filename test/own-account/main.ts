// `npm run test:own-account`: the core scenarios on a real AWS account. See docs/reliability.md.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { confirm } from '../../lib/cli/input/confirm';
import { messageOf } from '../../lib/model/errors';
import { Account } from './account';
import { chapters } from './chapters';
import { CLIENT_STACK, CLUSTER_STACK } from './settings';

const options = new Command('npm run test:own-account --')
  .requiredOption('--account <id>', 'the account to use, which must be the one that your credentials name')
  .requiredOption('--region <name>', 'a Region that has had cdk bootstrap')
  .option('--profile <name>', 'an AWS profile')
  .option('--from <version[:sha256]>', 'the etcd release to start with', '3.5.33')
  .option('--to <version[:sha256]>', 'the one to upgrade to', '3.6.14')
  .option('--mirror <url>', 'where to download them from')
  .option('--keep', 'leave the stacks up at the end')
  .option('--destroy', 'only delete the stacks of an earlier run')
  .option('--yes', 'do not ask')
  .parse()
  .opts();

const STACKS = `the stacks ${CLUSTER_STACK} and ${CLIENT_STACK} in account ${options.account}, ${options.region}`;
const HOW_TO_DESTROY = `Whatever is left of ${STACKS} costs money. To delete it, run the same command with --destroy.`;
const FIRST_SUSPECTS = "If no machine launched, check the account's vCPU quota, and that it has the instance type.";

/** Stops at the first failure. Returns a line for each chapter that ran. */
async function tell(account: Account): Promise<string[]> {
  const report: string[] = [];
  for (const [title, chapter] of Object.entries(chapters(account, options.to))) {
    console.log(`\n=== ${title}`);
    const startedAt = performance.now();
    try {
      await chapter();
      report.push(`passed  ${title} (${Math.round((performance.now() - startedAt) / 1000)} s)`);
    } catch (error) {
      process.exitCode = 1;
      console.log(JSON.stringify(await account.status(), undefined, 2));
      return [...report, `FAILED  ${title}: ${messageOf(error)}`, ...(report.length === 0 ? [FIRST_SUSPECTS] : [])];
    }
  }
  return report;
}

async function destroy(account: Account): Promise<void> {
  if (!(await account.destroy())) throw new Error(`cdk destroy failed. ${HOW_TO_DESTROY}`);
  console.log(`Deleted ${STACKS}.`);
}

async function main(directory: string): Promise<void> {
  process.env.AWS_REGION = options.region;
  if (options.profile) process.env.AWS_PROFILE = options.profile;
  const { account: id, region, from: release, mirror } = options;
  const account = new Account({ account: id, region, release, mirror, instanceType: 'm5.large' }, directory);
  await account.requireOwnCredentials();

  if (options.destroy) {
    await confirm(`This deletes ${STACKS}, with their data and snapshots.`, options.yes);
    return destroy(account);
  }
  if ((await account.stackStatus(CLUSTER_STACK)) ?? (await account.stackStatus(CLIENT_STACK))) {
    throw new Error(`An earlier run has left a stack. ${HOW_TO_DESTROY}`);
  }
  await confirm(`This creates ${STACKS}: three machines and a NAT gateway, for which AWS charges.`, options.yes);

  process.once('SIGINT', () => {
    console.error(`\nInterrupted. ${HOW_TO_DESTROY}`);
    process.exit(130);
  });
  const report = await tell(account);
  try {
    if (options.keep) console.log(HOW_TO_DESTROY);
    else await destroy(account);
  } finally {
    console.log(`\n${report.join('\n')}`);
  }
}

const scratch = mkdtempSync(join(tmpdir(), 'cdk-etcd-trial-'));
process.once('exit', () => rmSync(scratch, { recursive: true, force: true }));
main(scratch).catch((error) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
