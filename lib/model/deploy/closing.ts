import { describeStep } from '../agent/decide/step';
import { chooseWorker, type ClusterView } from '../restore/rebuild';
import type { ClusterRecord } from '../state/record';
import type { Closing, Spec } from '../state/spec';
import { conditionOf, freshStatus, workingStatus, type Reports } from '../state/status';

/** Several rounds of an idle agent, or an election. An agent of a release that cannot close never shows more. */
export const QUIET_SECONDS = 45;
/** CloudFormation begins to delete all members at once, unless another resource depends on only some. */
export const DEPARTURES_APART_SECONDS = 300;

export type ClosingMove =
  | { readonly kind: 'done'; readonly lastSnapshot: string }
  | { readonly kind: 'ask'; readonly closing: Closing }
  | { readonly kind: 'wait' | 'giveUp'; readonly reason: string };

/** Of the answer that the chosen member gives. */
export function closingId({ attempt }: Spec): string {
  return `closing ${attempt}`;
}

/**
 * Whose departures show that the whole cluster is going. The spec alone will not do: after a rollback that could not
 * write it, it may list none but the members that are being taken back.
 */
export function membersToDepart(spec: Spec, record: ClusterRecord): { name: string; volumeId: string }[] {
  const isListed = (volumeId: string): boolean => spec.members.some((member) => member.volumeId === volumeId);
  return [...spec.members, ...record.members.filter(({ joined, volumeId }) => joined && !isListed(volumeId))];
}

/** Whether the chosen member shows that it is at it, which may begin with a restart. */
export function isBeingClosed({ closing }: Spec, reports: Reports): boolean {
  const { waitingFor = '', phase, fault } = (closing && freshStatus(reports, closing.member)) ?? {};
  return waitingFor.startsWith(describeStep({ kind: 'closeCluster', id: '' })) || (phase === 'recovering' && !fault);
}

export interface ClosingView extends Omit<ClusterView, 'members'> {
  readonly spec: Spec;
  /** The volumes whose Membership resource is being deleted, or has been. */
  readonly departures: readonly string[];
  /** For how long there has been no news: no departure, no new choice, and no sign of the chosen member's work. */
  readonly quietSeconds: number;
}

/** What the handler of a Membership resource that is being deleted does next. Several may be at it at once. */
export function nextClosingMove(view: ClosingView): ClosingMove {
  const { spec, record, reports, departures, quietSeconds } = view;
  const patiently = (seconds: number, reason: string): ClosingMove => ({
    kind: quietSeconds < seconds ? 'wait' : 'giveUp',
    reason,
  });
  if (spec.closing) return followClosing(view, spec.closing);
  if (record.generation?.phase !== 'live') return { kind: 'giveUp', reason: 'the cluster is not open to clients' };
  const staying = membersToDepart(spec, record).filter(({ volumeId }) => !departures.includes(volumeId));
  if (staying.length > 0) {
    return patiently(DEPARTURES_APART_SECONDS, `not being deleted: ${staying.map(({ name }) => name).join(', ')}`);
  }
  const conditions = spec.members.map(({ name }) => `${name}: ${conditionOf(reports, name)}`);
  return askNext(view, []) ?? patiently(QUIET_SECONDS, `no member serves (${conditions.join('; ')})`);
}

function followClosing(view: ClosingView, { member, passedOver }: Closing): ClosingMove {
  const { spec, reports, quietSeconds } = view;
  const answers = [...reports].flatMap(([name, { status }]) =>
    status.answer?.id === closingId(spec) ? { ...status.answer, name } : [],
  );
  const lastSnapshot = answers.find(({ location }) => location)?.location;
  if (lastSnapshot) return { kind: 'done', lastSnapshot };

  const condition = conditionOf(reports, member);
  const failure = answers.find(({ name }) => name === member)?.failure;
  if (!failure && workingStatus(reports, member) && quietSeconds < QUIET_SECONDS) {
    return { kind: 'wait', reason: `${member}: ${condition}` };
  }
  const passed = [...passedOver, { member, reason: failure ?? `no sign of its work (${condition})` }];
  return askNext(view, passed) ?? { kind: 'giveUp', reason: describePassedOver(passed).join('; ') };
}

function askNext({ spec, record, reports }: ClosingView, passedOver: Closing['passedOver']): ClosingMove | undefined {
  const next = chooseWorker(
    { members: spec.members, record, reports },
    ({ name, phase, etcd }) =>
      phase === 'serving' &&
      etcd?.clusterId === record.generation?.clusterId &&
      !passedOver.some(({ member }) => member === name),
  );
  return next && { kind: 'ask', closing: { member: next.member.name, passedOver } };
}

export function describePassedOver(passedOver: Closing['passedOver']): string[] {
  return passedOver.map(({ member, reason }) => `${member}: ${reason}`);
}
