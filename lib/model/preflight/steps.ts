import { isDeepStrictEqual } from 'node:util';
import type { Change } from '../deploy/change-check';
import type { ProposedScope } from '../exports/scopes';
import type { ClusterRecord } from '../state/record';
import type { Spec } from '../state/spec';
import { describeRoll, nextRoll } from '../upgrades/roll';
import type { Hop } from '../upgrades/upgrade-path';
import { compare } from './compare';
import type { DeployStep } from './report';
import type { TemplateCluster, TemplateMember } from './template-clusters';

type Cause = Pick<DeployStep, 'certain' | 'reason'>;

const LAUNCH_FIELDS: Readonly<Record<string, string>> = {
  ImageId: 'the image',
  InstanceType: 'the instance type',
  UserData: 'the user data, which names the agent,',
};

export function volumeSteps({ before, after }: Change): DeployStep[] {
  return grouped('grow-volume', after.members, ({ name, volumeGiB }) => {
    const old = before.members.find((member) => member.name === name);
    return old && volumeGiB > old.volumeGiB
      ? { certain: true, reason: `${old.volumeGiB} -> ${volumeGiB} GiB` }
      : undefined;
  });
}

export function machineSteps(old: TemplateCluster, next: TemplateCluster, scope: ProposedScope): DeployStep[] {
  return grouped('replace-machine', next.members, (after) => {
    const before = old.members.find(({ name }) => name === after.name);
    return before && whyReplaced(before, after, scope);
  });
}

/** A group replaces its machine when any of the launch data changes. */
function whyReplaced(before: TemplateMember, after: TemplateMember, scope: ProposedScope): Cause | undefined {
  const causes = Object.keys({ ...before.launchData, ...after.launchData }).flatMap((field): Cause[] => {
    const { outcome, reason, last, next } = compare(before.launchData[field], after.launchData[field], scope);
    const subject = LAUNCH_FIELDS[field] ?? field;
    if (outcome === 'same') return [];
    // Two ways of naming an image may still lead to the same one.
    if (outcome === 'unknown' || (field === 'ImageId' && !(last && next))) {
      return [{ certain: false, reason: `${subject} is known only at deploy${reason ? `: ${reason}` : ''}` }];
    }
    const values = field !== 'UserData' && last && next ? ` from ${last} to ${next}` : '';
    return [{ certain: true, reason: `${subject} changes${values}` }];
  });
  if (causes.length === 0 && !isDeepStrictEqual(before.launchData, after.launchData))
    causes.push({ certain: false, reason: 'the launch data is written another way' });
  const certain = causes.some((cause) => cause.certain);
  const reasons = causes.filter((cause) => cause.certain === certain).map(({ reason }) => reason);
  return causes.length > 0 ? { certain, reason: reasons.join('; ') } : undefined;
}

export function joinSteps(old: TemplateCluster | undefined, next: TemplateCluster): DeployStep[] {
  const reason = old ? 'each joins as a learner, in any order' : 'a new cluster';
  return grouped('add', absentFrom(old, next), () => ({ certain: true, reason }));
}

export function removalSteps(old: TemplateCluster, next: TemplateCluster | undefined): DeployStep[] {
  const reason = next ? 'each leaves etcd once the rest of the deploy has passed' : 'the cluster is deleted';
  return grouped('remove', absentFrom(next, old), () => ({ certain: true, reason }));
}

function absentFrom(cluster: TemplateCluster | undefined, source: TemplateCluster): TemplateMember[] {
  return source.members.filter(({ name }) => !cluster?.members.some((member) => member.name === name));
}

/** New members have joined by then, and those that leave are still there. */
export function restartOrder({ before, after, record }: Change, leader: string | null): string[] {
  const names = new Set([...(record ?? before).members, ...after.members].map(({ name }) => name));
  return [...names].sort((a, b) => Number(a === leader) - Number(b === leader));
}

/** One step for each roll that the agents would go through, given this spec. */
export function restartSteps(spec: Spec, record: ClusterRecord, members: readonly string[]): DeployStep[] {
  const roll = nextRoll(spec, record);
  if (!roll) return [];
  const reason = roll.to.forcesRaftSnapshot ? 'a fresh raft snapshot for the next hop' : describeRoll(roll);
  const rest = restartSteps(spec, { ...record, forcesRaftSnapshot: undefined, ...roll.to }, members);
  return [{ action: 'restart', members, certain: true, reason }, ...rest];
}

/** The spec that the deploy would write, as far as a roll depends on it. */
export function specAfter(spec: Spec, { after: { version, settings } }: Change, hops: readonly Hop[]): Spec {
  const path = hops.map((hop) => ({ ...hop, needs: [...hop.needs] }));
  return { ...spec, version, settings, path, attempt: `after ${spec.attempt}`, isRollback: false };
}

/** Neighbours with the same cause share a step. */
function grouped<Member extends { name: string }>(
  action: DeployStep['action'],
  members: readonly Member[],
  causeOf: (member: Member) => Cause | undefined,
): DeployStep[] {
  const runs: { cause: Cause; names: string[] }[] = [];
  for (const member of members) {
    const [cause, last] = [causeOf(member), runs.at(-1)];
    if (last && isDeepStrictEqual(last.cause, cause)) last.names.push(member.name);
    else if (cause) runs.push({ cause, names: [member.name] });
  }
  return runs.map(({ cause, names }) => ({ action, members: names, ...cause }));
}
