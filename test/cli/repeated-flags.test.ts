import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { BUNDLES, USER_NODE } from '../support/run';

function run(program: string, words: string) {
  const args = [join(BUNDLES, `${program}.js`), ...words.split(' ')];
  const { status, stdout, stderr } = spawnSync(USER_NODE, args, { encoding: 'utf8', env: {} });
  return { status, stdout, stderr };
}

test.each([
  ['cdk-etcd', 'migrate --from 127.0.0.1:1 --to 127.0.0.1:2 --prefix /a/ --prefix=/b/', '--prefix takes one value'],
  ['cdk-etcd', 'snapshot prune backups --keep 10 --keep 1', '--keep takes one value'],
  ['cdk-etcd', '--region eu-west-1 upgrade plan 3.4.23 3.5.30 --region us-east-1', '--region takes one value'],
  ['cdk-etcd', 'exports check --parameter Size=1 --parameter Size=2', 'Size has been given another value'],
  ['cdk-etcd-agent', 'member --config one.json --config two.json', '--config takes one value'],
])('%s %s is wrong usage', (program, words, message) => {
  expect(run(program, words)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
});

test('a flag that collects counts each time, and the same value twice is no conflict', () => {
  const { status, stdout } = run(
    'cdk-etcd',
    'upgrade plan 3.3.27 3.6.14 --via 3.4.23 --via 3.5.30 --region a --region a',
  );

  expect(status).toBe(0);
  for (const version of ['3.4.23', '3.5.30']) expect(stdout).toContain(version);
});

test.each(['--json', 'snapshot --json'])('cdk-etcd %s says that a command is missing', (words) => {
  const { status, stdout } = run('cdk-etcd', words);

  expect([status, JSON.parse(stdout)]).toEqual([2, { error: 'a command is missing. --help lists them' }]);
});
