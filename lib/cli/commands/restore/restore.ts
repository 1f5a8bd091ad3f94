import { Command } from 'commander';
import { foundersFor, stagingWaitsFor } from '../../../model/restore/founders';
import { chooseWorker, highestRevision, whyTooNew, type ClusterView } from '../../../model/restore/rebuild';
import type { RequestOf } from '../../../model/state/operator-request';
import type { Staged } from '../../../model/state/record';
import { releaseOf } from '../../../model/upgrades/version';
import { readSnapshot, type SnapshotSource } from '../../../snapshots/source';
import type { FoundCluster } from '../../cluster/find';
import { PlacedRequest, waitOn } from '../../cluster/requests';
import { withUpload } from '../../cluster/uploads';
import { Context } from '../../context';
import { confirm } from '../../input/confirm';
import { readIdentities, withIdentityOptions, type IdentityOptions } from '../../input/key-options';
import { size } from '../../output/format';
import { accessLines, fallbackAccess } from './access';
import { fileKeyFor, withReplay, type Handover } from './handover';
import {
  finishRebuild,
  prepareRebuild,
  printRebuild,
  withRebuildOptions,
  type Rebuild,
  type RebuildOptions,
} from './rebuild';
import { findTarget, withTargetOptions, type Target, type TargetOptions } from './target';

interface Options extends RebuildOptions, IdentityOptions, TargetOptions {
  readonly etcdVersion?: string;
}

export function restoreCommand(): Command {
  return withIdentityOptions(withTargetOptions(withRebuildOptions(new Command('restore'))))
    .summary("replace all of a cluster's data with that of a snapshot or a moment")
    .description(
      "Replace all of a cluster's data with that of a snapshot or a moment. It checks first, then says what will be lost and asks.",
    )
    .option('--etcd-version <version>', 'run this release, which the cluster has run before, on the restored data')
    .action(async (stack: string, options: Options, command: Command) => {
      const context = new Context(command);
      const rebuild = await prepareRebuild(context, stack, options);
      const identities = await readIdentities(context, options);
      const target = await findTarget(context, rebuild, identities, options);
      const source = target.snapshot;
      const version = versionFor(rebuild, source, options.etcdVersion);
      const { cluster, view, terms } = rebuild;
      const worker = chooseWorker(view, ({ transferKey }) => transferKey !== undefined);
      if (!worker?.status.transferKey) {
        throw new Error(
          'No member has a volume to stage the snapshot on. See cdk-etcd status and cdk-etcd member replace.',
        );
      }
      const { name, volumeId } = worker.member;
      const founders = foundersFor(view);
      const transferKeys = founders?.map(({ transferKey }) => transferKey) ?? [worker.status.transferKey];
      const handover = { state: cluster.state.bucket, identities, transferKeys };
      const restoresAccess = options.restoreAccess === true;
      const backedUpAccess = restoresAccess ? undefined : await fallbackAccess(rebuild, source, handover);
      const asked = {
        kind: 'restore',
        volumeId,
        founders: founders?.map((each) => each.volumeId),
        ...terms,
        version,
        restoresAccess,
        backedUpAccess,
      } as const;

      await withinReach(cluster, target, handover, (sealed) => {
        return PlacedRequest.during(cluster, view, { ...asked, ...sealed, confirmed: false }, async (request) => {
          const seen = await waitOn(cluster, (each) => stagingWaitsFor(each, request.id, name, founders));
          const staged = seen.reports.get(name)?.status.staged as Staged;
          await confirm(warning(seen, target, staged, accessLines(staged, restoresAccess)), options.yes);
          await request.amend({ confirmed: true });
          const access = { kept: !restoresAccess, differences: staged.access?.differences ?? [] };
          printRebuild(context, { ...(await finishRebuild(rebuild, request)), source: source.location, access });
        });
      });
    });
}

function versionFor({ cluster, view }: Rebuild, source: SnapshotSource, asked?: string): string {
  const version = asked === undefined ? view.record.version : releaseOf(asked);
  const atHand = [...new Set(cluster.spec.releases.map((release) => release.version))];
  if (!atHand.includes(version)) throw new Error(`The cluster has only etcd ${atHand.join(', ')}, and not ${version}.`);
  const newer = whyTooNew(source.location, source.manifest?.etcdVersion, version);
  if (newer) throw new Error(newer);
  return version;
}

/**
 * Members can read only their own snapshots' place. From there, just the file's key is handed over. Any other snapshot is
 * checked here, and goes to the state bucket encrypted for those that stage it.
 */
function withinReach(
  { spec }: FoundCluster,
  { snapshot, replay }: Target,
  handover: Handover,
  work: (sealed: Pick<RequestOf<'restore'>, 'location' | 'fileKey' | 'changes'>) => Promise<void>,
): Promise<void> {
  const { object, location, manifest } = snapshot;
  const isInReach =
    manifest && object?.bucket === spec.snapshots.bucket && object.key.startsWith(spec.snapshots.prefix);
  return withReplay(handover, replay, async (changes) =>
    isInReach
      ? work({ location, fileKey: await fileKeyFor(snapshot, handover), changes })
      : withUpload(handover, '.db', readSnapshot(snapshot, handover.identities), (copy) =>
          work({ location: copy, changes }),
        ),
  );
}

function warning(view: ClusterView, { snapshot, replay }: Target, staged: Staged, ofAccess: string[]): string {
  const { record } = view;
  const { location, manifest } = snapshot;
  const current = highestRevision(view);
  const reached =
    current >= staged.revision ? `was last seen at revision ${current}` : 'has not said how far it has come';
  const taken = manifest ? `, taken ${manifest.createdAt},` : '';
  const loss =
    manifest && manifest.clusterId === record.generation?.clusterId
      ? `Every write after revision ${staged.revision} will be lost. The cluster ${reached}.`
      : "It is not known to be of this cluster's current history. All that the cluster holds will be lost.";
  return [
    staged.time
      ? `${location}${taken} has passed its checks, and the change log takes it to revision ${staged.revision}, of ${staged.time}.`
      : `${location}${taken} has passed its checks, and holds revision ${staged.revision}.`,
    ...(replay?.notes ?? []),
    loss,
    ...ofAccess,
    ...(manifest && manifest.bytes > record.settings.quotaBytes
      ? [`At ${size(manifest.bytes)} it is over the quota, so etcd will refuse writes until that is raised.`]
      : []),
    "Clients are cut off until the restore ends. Each member's data is kept on its volume, under set-aside/.",
  ].join('\n');
}
