import { Command } from 'commander';
import { cutoverCommand } from './cutover';
import { doctorCommand } from './doctor';
import { envCommand } from './env';
import { addExamples } from './examples';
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

const GROUPS = {
  'Looking:': [statusCommand, envCommand, doctorCommand],
  'Deploying:': [preflightCommand, watchCommand, upgradeCommand, exportsCommand],
  'Backing up and mending:': [snapshotCommand, restoreCommand, recoverCommand, memberCommand, unlockCommand],
  'Migrating:': [migrateCommand, cutoverCommand],
};

export function cliProgram(): Command {
  const program = new Command('cdk-etcd').description('Operate etcd clusters and stacks built with cdk-etcd.');
  for (const [heading, commands] of Object.entries(GROUPS)) {
    for (const create of commands) program.addCommand(create().helpGroup(heading));
  }
  addExamples(program);
  return program;
}
