import { messageOf } from '../../../model/errors';
import { endpointOf } from '../../../model/layout';
import { chooseWorker, isServing, type ClusterView } from '../../../model/restore/rebuild';
import { showPlace, type StandbyConfig } from '../../../model/standby/config';
import { followerIn } from '../../../model/standby/follower';
import type { Survey } from '../../../model/standby/handover';
import { isStandby, nextTenure } from '../../../model/standby/role';
import { switchedAt, takesSameClients, whyNoSwitchover, type Side } from '../../../model/standby/switchover';
import type { SpecMember } from '../../../model/state/spec';
import { workingStatus } from '../../../model/state/status';
import { minorOf } from '../../../model/upgrades/version';
import { requireIdle, type FoundCluster } from '../../cluster/find';
import { PlacedRequest, viewOf, waitOn } from '../../cluster/requests';
import type { Context } from '../../context';
import { confirm } from '../../input/confirm';
import type { PromoteResult } from './result';

const LOOKING = { pollMs: 200, tellsAll: true };
/** A command that is killed leaves the primary fenced for no longer. */
const LIFE_UNDER_FENCE_SECONDS = 30;
/** For both sides to have acted on the ruling. */
const SETTLING_MS = 120_000;

/** The command only brings the two sides together. From the fence on they need each other's backups, and not it. */
export async function switchOver(
  context: Context,
  standby: FoundCluster,
  primary: FoundCluster,
  yes?: boolean,
): Promise<void> {
  const sides = (): Promise<[Side, Side]> => Promise.all([sideOf(standby), sideOf(primary)]);
  const [ours, theirs] = await sides();
  if (ours.owner === theirs.owner)
    throw new Error(`${ours.name} cannot take over from itself. Is --from-region missing?`);
  let revision = switchedAt(ours, theirs, ours.owner);
  if (revision === undefined) {
    [standby, primary].forEach(requireIdle);
    refuse(whyNoSwitchover(ours, theirs));
    await confirm(warning(ours, theirs), yes);
    const failure = await bringTogether(standby, primary, await sides()).then(() => undefined, messageOf);
    revision = await outcomeOf(standby, primary, failure);
  }
  await waitOn(standby, (view) => (isServing(view) ? undefined : 'the client port to open'), LOOKING);
  const result: PromoteResult = {
    endpoint: endpointOf(standby.spec),
    planned: true,
    sharedRevision: revision,
    revision,
  };
  const { snapshots } = standby.spec;
  const place = snapshots.copies?.[0] ?? snapshots;
  const next = primary.spec.standby
    ? 'It becomes the standby.'
    : `To make it the standby, deploy it with InitialData.standbyOf('${showPlace(place)}', { keys }), with keys that open those backups.`;
  context.print(
    result,
    () =>
      `${result.endpoint} has taken over at revision ${revision}: point the clients here.\n${theirs.name} takes no more writes. ${next}`,
  );
}

async function sideOf(cluster: FoundCluster): Promise<Side> {
  const { stack, spec, state } = cluster;
  return { ...(await viewOf(cluster)), name: `${stack.name}/${spec.clusterName}`, owner: state.bucket.name, spec };
}

function refuse(reason: string | undefined): void {
  if (reason) throw new Error(reason);
}

function warning(standby: Side, primary: Side): string {
  const [newer, older] = [standby.record.version, primary.record.version];
  return [
    `${primary.name} will close to its clients, and ${standby.name} will open with all of its writes. Clients cannot write until you point them there.`,
    minorOf(newer) > minorOf(older) &&
      `${primary.name} runs etcd ${older}, and can become the standby of ${newer} only once you have upgraded it.`,
    !takesSameClients(standby.spec, primary.spec) &&
      `${standby.name} has other CAs than ${primary.name}, so its clients will need other certificates.`,
  ]
    .filter(Boolean)
    .join('\n');
}

async function bringTogether(
  standby: FoundCluster,
  primary: FoundCluster,
  [ours, theirs]: [Side, Side],
): Promise<void> {
  refuse(whyNoSwitchover(ours, theirs));
  const giver = chooseWorker(theirs, ({ phase }) => phase === 'serving')?.member as SpecMember;
  const taker = followerIn(ours)?.member as SpecMember;
  const { bucket, prefix } = ours.spec.standby as StandbyConfig;
  const successor = nextTenure(ours.owner, ours.record);
  const giving = {
    kind: 'handOver',
    volumeId: giver.volumeId,
    place: { bucket, prefix },
    successor,
    confirmed: false,
  } as const;

  await PlacedRequest.during(primary, theirs, giving, async (handOver) => {
    const { id } = handOver;
    const doing = (view: ClusterView, { name }: SpecMember, side: Side): string => {
      handOver.answerOf(view, name);
      if (view.record.abandoned?.id === id) throw new Error(view.record.abandoned.reason);
      const status = workingStatus(view.reports, name);
      if (!status) throw new Error(`${name} of ${side.name} has gone down.`);
      const proof = [status.handOver, status.standby?.takeOver].find((each) => each?.id === id);
      const at = proof?.phase === 'catching up' ? `, at revision ${status.lastRevision}` : '';
      return `${name} of ${side.name} (${status.waitingFor ?? proof?.phase ?? status.phase}${at})`;
    };
    const surveyIn = ({ reports }: ClusterView): Survey | undefined =>
      [reports.get(giver.name)?.status.handOver].find((proof) => proof?.id === id)?.survey;
    const survey = surveyIn(
      await waitOn(primary, (view) => (surveyIn(view) ? undefined : doing(view, giver, theirs)), LOOKING),
    ) as Survey;

    await PlacedRequest.during(standby, ours, { kind: 'takeOver', id, volumeId: taker.volumeId, survey }, async () => {
      const taking = (view: ClusterView): string => {
        if (view.record.generation?.token !== ours.record.generation?.token)
          throw new Error(`${ours.name} is starting again from a snapshot.`);
        return doing(view, taker, ours);
      };
      await waitOn(standby, (view) => (view.record.promotion?.id === id ? undefined : taking(view)), LOOKING);
      await handOver.amend({ confirmed: true, lifeSeconds: LIFE_UNDER_FENCE_SECONDS });
      await waitOn(standby, (view) => (view.record.generation?.cutover?.id === id ? undefined : taking(view)), LOOKING);
    });
  });
}

/** Whatever the command saw, the two records say how it ended. */
async function outcomeOf(standby: FoundCluster, primary: FoundCluster, failure = ''): Promise<number> {
  const giveUpAtMs = performance.now() + SETTLING_MS;
  const settled = (cluster: FoundCluster): Promise<ClusterView> =>
    waitOn(
      cluster,
      ({ record }) =>
        (record.promotion ?? record.fence) && performance.now() < giveUpAtMs
          ? `${cluster.stack.name} to learn how it ends`
          : undefined,
      LOOKING,
    );
  const { record } = await settled(standby);
  if (!isStandby(record) && record.generation?.cutover) return record.generation.cutover.revision;
  const isUndecided = record.promotion ?? (await settled(primary)).record.fence;
  const standing = isUndecided
    ? 'The primary may still be fenced. Both sides keep trying to reach the backups that the standby follows, and one of them then opens.'
    : 'The primary stays, and nothing was lost.';
  throw new Error(`${failure} ${standing}`.trim());
}
