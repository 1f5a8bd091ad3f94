import { Command } from 'commander';
import { cutoverCommand } from './cutover';
import { doctorCommand } from './doctor';
import { exportsCommand } from './exports';
import { memberCommand } from './member';
import { migrateCommand } from './migrate';
import { preflightCommand } from './preflight';
import { recoverCommand } from './restore/recover';
import { restoreCommand } from './restore/restore';
import { unlockCommand } from './restore/unlock';
import { snapshotCommand } from './snapshot';
import { statusCommand } from './status';
import { upgradeCommand } from './upgrade';
import { watchCommand } from './watch';

export function cliProgram(): Command {
  return new Command('cdk-etcd')
    .description('Operate etcd clusters and stacks built with cdk-etcd.')
    .addCommand(exportsCommand())
    .addCommand(preflightCommand())
    .addCommand(statusCommand())
    .addCommand(watchCommand())
    .addCommand(doctorCommand())
    .addCommand(upgradeCommand())
    .addCommand(migrateCommand())
    .addCommand(cutoverCommand())
    .addCommand(snapshotCommand())
    .addCommand(restoreCommand())
    .addCommand(recoverCommand())
    .addCommand(unlockCommand())
    .addCommand(memberCommand());
}
