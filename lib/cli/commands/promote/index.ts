import { Command, Option } from 'commander';
import { messageOf } from '../../../model/errors';
import { findCluster } from '../../cluster/find';
import { Context } from '../../context';
import { addWords, onCluster, yesOption } from '../../input/options';
import { promoteAlone, type ForcedOptions } from './forced';
import { switchOver } from './planned';

interface Options extends ForcedOptions {
  readonly from?: string;
  readonly fromRegion?: string;
  readonly fromProfile?: string;
  readonly primaryIsGone?: boolean;
}

export function promoteCommand(): Command {
  const planned = ['from', 'fromRegion', 'fromProfile'];
  return onCluster(new Command('promote'))
    .summary('make a standby the primary')
    .description('Make a standby the primary: by a switchover that loses nothing, or without a primary that is gone.')
    .option('--from <stack>', 'the primary, which is fenced and hands over')
    .option('--from-region <region>', "the primary's Region (default: the standby's)")
    .option('--from-profile <name>', "the primary's profile (default: the standby's)")
    .addOption(
      new Option('--primary-is-gone', 'go on without the primary, and lose what it had not backed up').conflicts(
        planned,
      ),
    )
    .addOption(
      new Option('--as-it-is', 'with that, apply no more of the change log, such as what a delay holds back').conflicts(
        planned,
      ),
    )
    .addOption(
      new Option('--assume-down <members>', 'with that, members that do not report and are not running etcd')
        .argParser(addWords)
        .conflicts(planned),
    )
    .addOption(
      new Option('--without <members>', 'with that, members whose disks cannot be read')
        .argParser(addWords)
        .conflicts(planned),
    )
    .addOption(yesOption())
    .action(async (stack: string, options: Options, command: Command) => {
      const { from, fromRegion, fromProfile, primaryIsGone } = options;
      if (from === undefined && !primaryIsGone) command.error('error: give --from <stack>, or --primary-is-gone');
      const context = new Context(command);
      const standby = await findCluster(context, stack);
      if (from === undefined) return promoteAlone(context, standby, options);
      const theirs = new Context(command, { region: fromRegion, profile: fromProfile });
      const primary = await findCluster(theirs, from).catch((error: unknown) => {
        const advice =
          'Its Region and profile are --from-region and --from-profile. If it is lost, use --primary-is-gone.';
        throw new Error(`Cannot find the primary: ${messageOf(error)}\n${advice}`);
      });
      return switchOver(context, standby, primary, options.yes);
    });
}
