import { Command } from 'commander';
import { cutoverCommand } from './commands/cutover';
import { doctorCommand } from './commands/doctor';
import { envCommand } from './commands/env';
import { exportsCommand } from './commands/exports';
import { memberCommand } from './commands/member';
import { migrateCommand } from './commands/migrate';
import { diffCommand } from './commands/past/diff';
import { getCommand } from './commands/past/get';
import { historyCommand } from './commands/past/history';
import { usageCommand } from './commands/past/usage';
import { preflightCommand } from './commands/preflight';
import { promoteCommand } from './commands/promote';
import { recoverCommand } from './commands/restore/recover';
import { restoreCommand } from './commands/restore/restore';
import { unlockCommand } from './commands/restore/unlock';
import { revertCommand } from './commands/revert';
import { snapshotCommand } from './commands/snapshot';
import { statusCommand } from './commands/status';
import { upgradeCommand } from './commands/upgrade';
import { watchCommand } from './commands/watch';
import { addHelp } from './help';
import { withGlobalOptions } from './input/options';

const GROUPS = {
  'Looking:': [statusCommand, envCommand, doctorCommand],
  'Deploying:': [preflightCommand, watchCommand, upgradeCommand, exportsCommand],
  'Reading the past:': [historyCommand, getCommand, diffCommand, usageCommand],
  'Backing up and mending:': [
    snapshotCommand,
    revertCommand,
    restoreCommand,
    recoverCommand,
    memberCommand,
    unlockCommand,
    promoteCommand,
  ],
  'Migrating:': [migrateCommand, cutoverCommand],
};

export function cliProgram(): Command {
  const program = new Command('cdk-etcd').description('Operate etcd clusters and stacks built with cdk-etcd.');
  for (const [heading, commands] of Object.entries(GROUPS)) {
    for (const create of commands) program.addCommand(create().helpGroup(heading));
  }
  addHelp(withGlobalOptions(program));
  return program;
}
