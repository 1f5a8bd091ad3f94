// A rehearsal: `npm run test:own-account` as a user runs it, with the sandbox for the account.
import { join } from 'node:path';
import { CLIENT_STACK, CLUSTER_STACK } from '../own-account/settings';
import { ACCOUNT, REGION } from '../sandbox';
import { ensureTools, type EtcdBuild } from '../sandbox/tools';
import { ensureEarlierPatch } from '../sandbox/tools/etcd';
import { printedBy, run, USER_NODE } from '../support/run';
import { Story } from '../support/story';

const story = new Story();

function ownAccount(account: string, ...args: string[]) {
  const main = ['--import', 'tsx', join(__dirname, '../own-account/main.ts')];
  const env = { ...story.sandbox.env, HOME: story.sandbox.directory };
  return run(
    USER_NODE,
    [...main, '--account', account, '--region', REGION, '--mirror', story.mirror.url, ...args],
    env,
  );
}

async function releases(from: EtcdBuild, to: EtcdBuild): Promise<string[]> {
  const [first, second] = [await story.mirror.publish(from), await story.mirror.publish(to)];
  return [`--from=${first.version}:${first.sha256}`, `--to=${second.version}:${second.sha256}`];
}

story.chapter("it creates nothing in another account than the credentials', or without a yes", async () => {
  const [elsewhere, unconfirmed] = [await ownAccount('210987654321', '--yes'), await ownAccount(ACCOUNT)];

  expect(elsewhere).toMatchObject({ code: 1, stderr: expect.stringContaining(`are for account ${ACCOUNT}`) });
  expect(unconfirmed).toMatchObject({ code: 1, stderr: expect.stringContaining('add --yes') });
  expect(story.sandbox.stack(CLUSTER_STACK)).toBeUndefined();
});

story.chapter('a chapter that fails ends the run, and with --keep the next run is told to clear up first', async () => {
  const missing = `--from=3.5.99:${'0'.repeat(64)}`;

  const failed = await ownAccount(ACCOUNT, missing, '--keep', '--yes');

  expect(failed).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/\n\nFAILED {2}cdk deploy forms.*\n.*vCPU quota.*\n$/),
  });
  expect(story.sandbox.stack(CLUSTER_STACK)!.status).toBe('ROLLBACK_COMPLETE');
  expect(await ownAccount(ACCOUNT, '--yes')).toMatchObject({ code: 1, stderr: expect.stringContaining('--destroy') });
  printedBy(await ownAccount(ACCOUNT, '--destroy', '--yes'));
});

story.chapter(
  'all six chapters pass, and nothing is left',
  async () => {
    const versions = await releases(await ensureEarlierPatch(), (await ensureTools()).etcd['3.5']);

    const stdout = printedBy(await ownAccount(ACCOUNT, ...versions, '--yes'));

    expect(stdout.match(/^passed/gm)).toHaveLength(6);
    expect(stdout).toContain('in the order 0 1 2 0 1 2');
    for (const name of [CLUSTER_STACK, CLIENT_STACK]) expect(story.sandbox.stack(name)!.status).toBe('DELETE_COMPLETE');
    expect(story.machines()).toEqual([]);
  },
  20 * 60_000,
);
