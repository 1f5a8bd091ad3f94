import { Command } from 'commander';
import { disksToRecoverFrom, type ClusterView } from '../../../model/restore/rebuild';
import { PlacedRequest } from '../../cluster/requests';
import { Context } from '../../context';
import { confirm } from '../../input/confirm';
import { addWords } from '../../input/options';
import { finishRebuild, prepareRebuild, printRebuild, withRebuildOptions, type RebuildOptions } from './rebuild';

export function recoverCommand(): Command {
  return withRebuildOptions(new Command('recover'))
    .summary('rebuild a cluster that has lost its quorum for good, from the most advanced disk that is left')
    .description('Rebuild a cluster that has lost its quorum for good, from the most advanced disk that is left.')
    .option('--without <members>', 'members whose disks cannot be read, and are given up', addWords)
    .action(async (stack: string, options: RebuildOptions & { without?: string[] }, command: Command) => {
      const context = new Context(command);
      const rebuild = await prepareRebuild(context, stack, options);
      const { cluster, view, terms } = rebuild;
      const survivors = disksToRecoverFrom(view, options.without ?? []);

      await confirm(
        warning(
          view,
          survivors.map(({ name }) => name),
        ),
        options.yes,
      );
      const body = { kind: 'recover', disks: survivors.map(({ volumeId }) => volumeId), ...terms } as const;
      printRebuild(
        context,
        await PlacedRequest.during(cluster, view, body, (placed) => finishRebuild(rebuild, placed)),
      );
    });
}

function warning({ record, reports }: ClusterView, survivors: string[]): string {
  const describe = (name: string): string => {
    const revision = reports.get(name)?.status.lastRevision;
    return revision === undefined ? name : `${name} (last seen at revision ${revision})`;
  };
  const others = record.members.map(({ name }) => name).filter((name) => !survivors.includes(name));
  return [
    `The cluster will be rebuilt from the most advanced of: ${survivors.map(describe).join(', ')}.`,
    others.length > 0
      ? `A write that only ${others.map(describe).join(' or ')} knew to be committed will be lost.`
      : [],
    "Every watch will have to start again. Each member's data is kept on its volume, under set-aside/.",
  ]
    .flat()
    .join('\n');
}
