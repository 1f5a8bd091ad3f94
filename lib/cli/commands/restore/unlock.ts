import { Command } from 'commander';
import { PointInTime } from '../../../history/point-in-time';
import type { ClusterView } from '../../../model/restore/rebuild';
import { seedAmong } from '../../../model/state/record';
import { conditionOf } from '../../../model/state/status';
import { placeAt } from '../../../snapshots/location';
import { snapshotAt } from '../../../snapshots/source';
import { findCluster } from '../../cluster/find';
import { PlacedRequest, waitOn } from '../../cluster/requests';
import { Context } from '../../context';
import { readIdentities, withIdentityOptions, type IdentityOptions } from '../../input/key-options';
import { onCluster } from '../../input/options';
import { fileKeyFor, withReplay } from './handover';

export function unlockCommand(): Command {
  return withIdentityOptions(onCluster(new Command('unlock')))
    .summary("open a new cluster's initial snapshot with a key that stays on this computer")
    .description('While a first deploy waits, hand one member the key to its initial snapshot, and to nothing else.')
    .action(async (stack: string, options: IdentityOptions, command: Command) => {
      const context = new Context(command);
      const identities = await readIdentities(context, options);
      const cluster = await findCluster(context, stack);
      if (!cluster.spec.initialData) throw new Error('The cluster does not start from a snapshot.');
      const { moment } = cluster.spec.initialData;
      const view = await waitOn(cluster, (seen) => {
        if (seen.record.generation?.origin ?? seen.record.generation?.clusterId) {
          throw new Error('The cluster has its data, so there is nothing to unlock.');
        }
        return lockedSeed(seen) ? undefined : 'a member to ask for the key';
      });
      const { name, volumeId, location, transferKey } = lockedSeed(view) as LockedSeed;
      const handover = { state: cluster.state.bucket, identities, transferKeys: [transferKey] };
      const place = await placeAt(location, context.bucket);
      const fileKey = await fileKeyFor(await snapshotAt(place), handover);
      const replay = moment && (await (await PointInTime.find(place, moment)).replay(identities));
      for (const note of replay?.notes ?? []) console.error(note);

      await withReplay(handover, replay, (changes) =>
        PlacedRequest.during(cluster, view, { kind: 'unlock', volumeId, location, fileKey, changes }, (request) =>
          waitOn(cluster, (seen) => {
            request.answerOf(seen, name);
            return seen.record.generation?.origin ? undefined : `${name} (${conditionOf(seen.reports, name)})`;
          }),
        ),
      );
      context.print({ location, member: name }, () => `${name} has opened ${location}. The deploy goes on.`);
    });
}

interface LockedSeed {
  readonly name: string;
  readonly volumeId: string;
  readonly location: string;
  readonly transferKey: string;
}

function lockedSeed({ members, record, reports }: ClusterView): LockedSeed | undefined {
  const seed = seedAmong(members, record);
  const { answer, transferKey } = (seed && reports.get(seed.name)?.status) ?? {};
  return seed && transferKey && answer?.locked && answer.location
    ? { name: seed.name, volumeId: seed.volumeId, location: answer.location, transferKey }
    : undefined;
}
