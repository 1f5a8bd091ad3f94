import { endpointOf } from '../../../model/layout';
import {
  chooseWorker,
  highestRevision,
  requireMembers,
  vouchedVolumes,
  type ClusterView,
} from '../../../model/restore/rebuild';
import { showPlace } from '../../../model/standby/config';
import { followerIn, whyBehind } from '../../../model/standby/follower';
import { isStandby, mayHaveSuccessor, primaryOf } from '../../../model/standby/role';
import { hasVoterOn, isVoter } from '../../../model/state/record';
import type { SpecMember } from '../../../model/state/spec';
import {
  ABOUT_TO_RETRY,
  canJoin,
  conditionOf,
  freshStatus,
  workingStatus,
  type MemberStatus,
} from '../../../model/state/status';
import { requireIdle, type FoundCluster } from '../../cluster/find';
import { PlacedRequest, viewOf, waitOn } from '../../cluster/requests';
import type { Context } from '../../context';
import { confirm } from '../../input/confirm';
import { duration } from '../../output/format';
import { finishRebuild, type RebuildOptions } from '../restore/rebuild';
import type { PromoteResult } from './result';

/** Trouble that lasts for longer is taken to be that the backups went with the primary. */
const TROUBLE_PASSES_MS = 8_000;

export interface ForcedOptions extends RebuildOptions {
  readonly asItIs?: boolean;
  readonly without?: string[];
}

/** Opens a standby, or a primary that has stepped down, with no word from the other side. */
export async function promoteAlone(context: Context, cluster: FoundCluster, options: ForcedOptions): Promise<void> {
  requireIdle(cluster);
  let view = await viewOf(cluster);
  if (!mayHaveSuccessor(view.record))
    throw new Error(`${cluster.stack.name} is no standby, so there is nothing to promote.`);
  vouchedFor(view, options);
  const { without = [] } = options;
  requireMembers(view.record, without);
  const { report } = followerIn(view) ?? {};
  const catchesUp = isStandby(view.record) && !options.asItIs && mayServe(view);
  if (catchesUp && isFull(view)) {
    throw new Error(
      "The standby's database is full, so it cannot apply the rest of the log. Its members are making room: see cdk-etcd status, and run this again. To open it without that rest, add --as-it-is.",
    );
  }
  const promised = (catchesUp && report?.trouble?.kind !== 'passing' ? report?.logged : report?.applied) ?? {
    revision: highestRevision(view),
  };
  await confirm(warning(cluster, view, promised, catchesUp), options.yes);
  if (catchesUp) view = await catchUp(cluster, promised.revision);

  const disks = view.record.members.filter(
    (member) => isVoter(member) && !without.includes(member.name) && freshStatus(view.reports, member.name)?.hasData,
  );
  if (disks.length === 0)
    throw new Error("No member that reports has data. Deploy a new stack from the primary's backups.");
  const terms = {
    revisionFloor: highestRevision(view),
    assumedDown: vouchedFor(view, options),
    attempt: cluster.spec.attempt,
  };
  const body = { kind: 'recover', promotes: true, disks: disks.map(({ volumeId }) => volumeId), ...terms } as const;
  const rebuilt = await PlacedRequest.during(cluster, view, body, (placed) =>
    finishRebuild({ cluster, view, terms }, placed),
  );

  const { restoredRevision: sharedRevision, revision, missing } = rebuilt;
  const result: PromoteResult = { endpoint: endpointOf(cluster.spec), planned: false, sharedRevision, revision };
  const lines = [
    `${result.endpoint} is the primary, with every write up to revision ${sharedRevision}. It goes on from ${revision}: point the clients here.`,
    ...missing.map(({ name, reason }) => `${name} joins once it can: ${reason}`),
  ];
  context.print(result, () => lines.join('\n'));
}

/** No member of a standby can let a client in, so one that does not report needs no word from the operator. */
function vouchedFor(view: ClusterView, { assumeDown = [] }: ForcedOptions): string[] {
  const isClosed = isStandby(view.record) && !view.record.promotion;
  return vouchedVolumes(view, isClosed ? view.record.members.map(({ name }) => name) : assumeDown);
}

function workerIn(view: ClusterView): SpecMember | undefined {
  const serves = ({ phase, etcd }: MemberStatus): boolean =>
    phase === 'serving' && etcd?.clusterId === view.record.generation?.clusterId;
  const follower = followerIn(view)?.member;
  return (
    chooseWorker(view, (status) => serves(status) && status.name === follower?.name)?.member ??
    chooseWorker(view, serves)?.member
  );
}

function isFull({ members, reports }: ClusterView): boolean {
  return members.some(({ name }) => freshStatus(reports, name)?.etcd?.alarms?.includes('NOSPACE'));
}

/** It has a quorum, or is about to have one on new data. */
function mayServe(view: ClusterView): boolean {
  return workerIn(view) !== undefined || !view.record.members.some(isVoter);
}

function warning(
  cluster: FoundCluster,
  view: ClusterView,
  point: { revision: number; time?: string },
  catchesUp: boolean,
): string {
  const { record } = view;
  const { report } = followerIn(view) ?? {};
  const written = point.time
    ? `, written ${duration((Date.now() - Date.parse(point.time)) / 1000)} ago (${point.time})`
    : '';
  const reach = `${catchesUp ? 'all that it can read from the backups, and at least ' : ''}revision ${point.revision}${written}`;
  const behind = isStandby(record) && whyBehind(report, Infinity);
  return [
    `${endpointOf(cluster.spec)} will open with ${reach}. Whatever the other cluster took after that will be lost.`,
    behind && `The standby is not level: ${behind}`,
    'Its revision will jump, so every watch will have to start again.',
    cluster.spec.standby && primaryOf(record)
      ? `If the other cluster runs or comes back, it takes writes until it can read ${showPlace(cluster.spec.standby)}.`
      : 'Nothing will stop the other cluster if it runs or comes back, since this one has no standbyOf to tell it by.',
  ]
    .filter(Boolean)
    .join('\n');
}

/** Through as many fresh starts as it takes. Throws if it ends short of what the operator has agreed to. */
async function catchUp(cluster: FoundCluster, promised: number): Promise<ClusterView> {
  const looking = { tellsAll: true };
  const asItIs = 'To open the standby all the same, add --as-it-is.';
  for (let least = promised; ; least = 0) {
    const isWhole = (view: ClusterView): boolean =>
      view.members.every(({ name, volumeId }) => hasVoterOn(view.record, volumeId) || !canJoin(view.reports, name));
    const before = await waitOn(
      cluster,
      (view) => (workerIn(view) && isWhole(view) ? undefined : 'the standby to form'),
      looking,
    );
    const { name, volumeId } = workerIn(before) as SpecMember;
    const isAfresh = ({ record }: ClusterView): boolean => record.generation?.token !== before.record.generation?.token;

    let untroubledAtMs = performance.now();

    const after = await PlacedRequest.during(cluster, before, { kind: 'catchUp', volumeId }, ({ id }) =>
      waitOn(
        cluster,
        (view) => {
          const status = workingStatus(view.reports, name);
          const { applied, caughtUpFor, trouble } = status?.standby ?? {};
          if (trouble?.kind !== 'passing') untroubledAtMs = performance.now();
          if (isAfresh(view) || caughtUpFor === id || performance.now() - untroubledAtMs > TROUBLE_PASSES_MS)
            return undefined;
          if (!status || status.fault || status.work?.phase.startsWith(ABOUT_TO_RETRY))
            throw new Error(`${name}: ${conditionOf(view.reports, name)}. ${asItIs}`);
          return `${name} to apply the change log after revision ${applied?.revision ?? least} (${conditionOf(view.reports, name)})`;
        },
        looking,
      ),
    );
    if (isAfresh(after)) continue;
    const { standby: { applied, trouble } = {}, lastRevision = 0 } = freshStatus(after.reports, name) ?? {};
    if (Math.max(applied?.revision ?? 0, lastRevision) >= least) return after;
    throw new Error(`The standby did not reach revision ${least}: ${trouble?.reason}. ${asItIs}`);
  }
}
