import { Command } from 'commander';
import { snapshotCommand } from './snapshot';
import { statusCommand } from './status';
import { watchCommand } from './watch';

export function cliProgram(): Command {
  return new Command('cdk-etcd')
    .description('Operate etcd clusters and stacks built with cdk-etcd.')
    .addCommand(statusCommand())
    .addCommand(watchCommand())
    .addCommand(snapshotCommand());
}
