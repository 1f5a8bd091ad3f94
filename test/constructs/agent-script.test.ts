import { execFileSync } from 'node:child_process';
import { App, Stack } from 'aws-cdk-lib';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { installAgentCommands } from '../../lib/constructs/common/agent-script';

/** What a machine reports, in order, if dnf fails this often before it works. */
function reportsAfter(failures: number): string[] {
  const stack = new Stack(new App(), 'Main', { env: { region: 'us-east-1' } });
  const machine = new Role(stack, 'Role', { assumedBy: new ServicePrincipal('ec2.amazonaws.com') });
  const commands = installAgentCommands(stack, { machine, waitAddress: 's3://state/wait/', worker: 'a-0' });
  const script = [
    'set -e; PATH=; left=$1',
    'dnf() { (( left-- <= 0 )); }',
    'aws() { IFS= read -r report; echo "$report"; }',
    'sleep() { :; }',
    ...commands.slice(0, commands.findIndex((command) => command.includes('dnf install')) + 1),
  ];
  return execFileSync('bash', ['-c', script.join('\n'), '-', String(failures)], { encoding: 'utf8' })
    .split('\n')
    .slice(0, -1);
}

test('a machine keeps trying dnf, reports from the fourth failure on, and takes that back once it works', () => {
  expect(reportsAfter(3)).toEqual([]);
  expect(reportsAfter(5)).toEqual([...Array(2).fill('a-0: cannot install nodejs24 with dnf'), ' ']);
});
