import type { RequestOf } from '../state/operator-request';
import type { ClusterRecord } from '../state/record';
import type { Spec } from '../state/spec';
import { minorOf } from '../upgrades/version';

const VOUCH = 'Stop all its writers, and add --writers-are-stopped';

/** Why a source may not be fenced, if so. */
export function whyNoFence(
  { version, hasAuth }: { readonly version: string; readonly hasAuth: boolean },
  { clientsAreTrusted }: Pick<RequestOf<'cutover'>, 'clientsAreTrusted'>,
): string | undefined {
  if (minorOf(version) < 3) return `The source runs etcd ${version}, which cannot be fenced. ${VOUCH}.`;
  if (!hasAuth || minorOf(version) >= 6 || clientsAreTrusted) return undefined;
  return (
    `Once fenced, etcd ${version} lets any client change users and roles until it restarts. ` +
    `${VOUCH}, or add --clients-are-trusted.`
  );
}

/** Why a cutover cannot be undone, as far as that shows without a look at the keys. */
export function whyNoUndo({ generation, roll, restore }: ClusterRecord, { sourceCluster }: Spec): string | undefined {
  if (!generation?.cutover || restore) return 'There is no cutover to undo.';
  if (!generation.cutover.isFenced) return 'That cutover did not fence the source, so there is nothing to lift.';
  if (!sourceCluster) return 'initialData has left the template, so the members do not know the source.';
  return roll ? 'An upgrade or a change of settings is under way.' : undefined;
}

export function describeStranding({ generation }: ClusterRecord, { sourceCluster }: Spec): string | undefined {
  const revision = generation?.cutover?.strandedFrom;
  return sourceCluster && revision !== undefined
    ? `the source was written to after the cutover, from revision ${revision}, and that is not here`
    : undefined;
}

interface TimeLeft {
  readonly grantedSeconds: number;
  readonly secondsLeft: number;
  readonly hasRunOut: boolean;
}

/** Seconds are rounded down, and a look takes time. */
const LEAST_LEAD_SECONDS = 2;

/**
 * How to make a copy's lease outlast its twin on the source, whose holder may be renewing it there. Undefined once either
 * has ended. The copy's is renewed only when its lead is short, so one that nobody renews ends a little after its twin.
 */
export function outlast(
  ours: TimeLeft | undefined,
  theirs: TimeLeft | undefined,
): { readonly renews: boolean; readonly lookAgainSeconds: number } | undefined {
  if (!ours || !theirs || theirs.hasRunOut) return undefined;
  const stride = ours.grantedSeconds / 4;
  return {
    renews: ours.secondsLeft < theirs.secondsLeft + Math.max(LEAST_LEAD_SECONDS, stride),
    lookAgainSeconds: Math.min(stride, theirs.secondsLeft + 1),
  };
}
