import { messageOf } from '../../model/errors';
import { isCopying } from '../../model/replication/copy';
import { whyNoUndo } from '../../model/replication/handover';
import { chooseWorker, type ClusterView } from '../../model/restore/rebuild';
import { isStandby } from '../../model/standby/role';
import type { RequestOf } from '../../model/state/operator-request';
import { seedAmong, type ClusterRecord } from '../../model/state/record';
import type { SpecMember } from '../../model/state/spec';
import { conditionOf, freshStatus } from '../../model/state/status';
import type { FoundCluster } from './find';
import { PlacedRequest, waitOn } from './requests';

/** Writers are waiting, so it looks more often than other commands do. */
const LOOKING = { pollMs: 100, tellsAll: true };
/** How long a fence may wait for a member that has fallen silent, and then for the others to lift it. */
const FENCE_PATIENCE_MS = 60_000;
const RESTART_PATIENCE_MS = 30_000;
/** A member writes the record first, and its report afterwards. */
const ANSWER_PATIENCE_MS = 10_000;
/** A command that is killed leaves its fence up for no longer. */
const LIFE_UNDER_FENCE_SECONDS = 45;

export type CutoverTerms = Pick<
  RequestOf<'cutover'>,
  'quietSeconds' | 'timeoutSeconds' | 'sourceIsGone' | 'writersAreStopped' | 'clientsAreTrusted'
>;

/** Throws if the cluster cannot cut over on these terms. */
export function checkCutover(view: ClusterView, { sourceIsGone, writersAreStopped }: CutoverTerms): void {
  if (isStandby(view.record)) throw new Error('The cluster is a standby. Use cdk-etcd promote.');
  if (!isCopying(view.record)) throw new Error('The cluster is no copy of another, so there is nothing to cut over.');
  if (sourceIsGone || writersAreStopped) return;
  const follower = followerOf(view);
  const { copy } = freshStatus(view.reports, follower) ?? {};
  if (!copy) throw new Error(`${follower} is not following the source. See cdk-etcd status.`);
  if (!copy.knowsFences) {
    throw new Error(
      "The members run an earlier release, which cannot fence the source. Stop all the source's writers, and add --writers-are-stopped.",
    );
  }
}

export async function cutOver(cluster: FoundCluster, before: ClusterView, terms: CutoverTerms): Promise<void> {
  const isDone = ({ generation }: ClusterRecord): boolean => generation?.cutover !== undefined;
  const body = { kind: 'cutover', ...terms, confirmed: false } as const;
  const work = PlacedRequest.during(cluster, before, body, async (request) => {
    const waitsFor = progressOf(request, before, followerOf(before), isDone);
    const wantsFence = ({ reports }: ClusterView): boolean => {
      const { cutover } = freshStatus(reports, followerOf(before))?.copy ?? {};
      return cutover?.id === request.id && cutover.wantsFence === true;
    };
    const view = await waitOn(cluster, (seen) => (wantsFence(seen) ? undefined : waitsFor(seen)), LOOKING);
    if (isDone(view.record)) return;
    await request.amend({ confirmed: true, lifeSeconds: LIFE_UNDER_FENCE_SECONDS });
    await waitOn(cluster, waitsFor, LOOKING);
  });
  await settle(cluster, work, isDone);
  const isOpen = ({ members, reports }: ClusterView): boolean =>
    members.some(({ name }) => freshStatus(reports, name)?.acceptsClients);
  await waitOn(cluster, (view) => (isOpen(view) ? undefined : 'the client port to open'), LOOKING);
}

export function checkUndo({ spec }: FoundCluster, { record }: ClusterView): void {
  const refusal = whyNoUndo(record, spec);
  if (refusal) throw new Error(refusal);
}

export async function undoCutover(cluster: FoundCluster, before: ClusterView): Promise<void> {
  // Members restart just after a cutover, and a lone one is down meanwhile.
  const giveUpAtMs = performance.now() + RESTART_PATIENCE_MS;
  const workerIn = (view: ClusterView): SpecMember | undefined =>
    chooseWorker(view, ({ phase }) => phase === 'serving')?.member;
  const waitsFor = (view: ClusterView): string | undefined =>
    workerIn(view) || performance.now() > giveUpAtMs ? undefined : 'a member to serve';
  const worker = workerIn(await waitOn(cluster, waitsFor, LOOKING));
  if (!worker) throw new Error('No member is serving. See cdk-etcd status.');
  const work = PlacedRequest.during(cluster, before, { kind: 'undoCutover', volumeId: worker.volumeId }, (request) =>
    waitOn(cluster, progressOf(request, before, worker.name, isCopying), LOOKING),
  );
  await settle(cluster, work, isCopying);
}

function followerOf({ members, record }: ClusterView): string {
  return seedAmong(members, record)?.name ?? 'the seed';
}

function progressOf(
  request: PlacedRequest,
  before: ClusterView,
  member: string,
  isDone: (record: ClusterRecord) => boolean,
): (view: ClusterView) => string | undefined {
  let giveUpAtMs: number | undefined;
  let answerDueAtMs: number | undefined;
  return (view) => {
    const { record, reports } = view;
    if (isDone(record)) return undefined;
    request.answerOf(view, member);
    if (record.abandoned?.id === request.id) throw new Error(record.abandoned.reason);
    if (record.generation?.token !== before.record.generation?.token) {
      answerDueAtMs ??= performance.now() + ANSWER_PATIENCE_MS;
      if (performance.now() < answerDueAtMs) return `${member} to say why the source is being copied again`;
      throw new Error('The source is being copied again. See cdk-etcd status.');
    }
    const { cutover } = freshStatus(reports, member)?.copy ?? {};
    const doing = `${member} (${cutover?.id === request.id ? cutover.phase : conditionOf(reports, member)})`;
    if (record.fence?.id === request.id) giveUpAtMs ??= performance.now() + FENCE_PATIENCE_MS;
    if (performance.now() > (giveUpAtMs ?? Infinity)) throw new Error(`Gave up waiting for ${doing}.`);
    return doing;
  };
}

/** Whatever the command saw, the record says how it ended, once it has no fence left. */
async function settle(
  cluster: FoundCluster,
  work: Promise<unknown>,
  isDone: (record: ClusterRecord) => boolean,
): Promise<void> {
  const failure = await work.then(
    () => undefined,
    (error: unknown) => messageOf(error),
  );
  const giveUpAtMs = performance.now() + FENCE_PATIENCE_MS;
  const waitsFor = ({ record: { fence } }: ClusterView): string | undefined =>
    fence && performance.now() < giveUpAtMs ? `the ${fence.on}'s fence to be lifted` : undefined;
  const { record } = await waitOn(cluster, waitsFor, LOOKING);
  const problems = [
    !isDone(record) && failure,
    record.fence &&
      `The ${record.fence.on} may still be fenced. Members keep trying to lift that, and so does etcdctl alarm disarm there.`,
  ].filter(Boolean);
  if (problems.length > 0) throw new Error(problems.join(' '));
}
