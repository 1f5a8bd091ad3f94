import { whyCreationForbidden } from '../deploy/change-check';
import { whyRenameRefused } from '../deploy/rename';
import { isBusy } from '../deploy/stack-status';
import { DeployedScope, isSettled, ProposedScope } from '../exports/scopes';
import type { DeployedStack, Template } from '../exports/types';
import { valueOf } from '../known';
import { lossesOf } from './losses';
import { LEVELS, type ClusterPreflight, type Finding, type Preflight } from './report';
import { joinSteps, removalSteps } from './steps';
import { clustersIn, type TemplateCluster } from './template-clusters';
import { judgeUpdate, remark, type Judgement, type LiveCluster } from './update';

export interface PreflightInput {
  readonly stackName: string;
  readonly deployed: DeployedStack | undefined;
  readonly template: Template;
  readonly parameters: ReadonlyMap<string, string>;
  /** By name, for each of `deployedClusters`. */
  readonly live: ReadonlyMap<string, LiveCluster>;
  /** What `exports check` says of the same deploy. */
  readonly exports: 'safe' | 'unknown' | 'unsafe';
}

interface Judged {
  readonly cluster: ClusterPreflight;
  readonly findings: readonly Finding[];
}

/** Such a stack has no resources, and `cdk deploy` creates it anew. */
const EMPTY_STATUSES = ['REVIEW_IN_PROGRESS', 'ROLLBACK_COMPLETE'];

function hasResources(stack: DeployedStack | undefined): stack is DeployedStack {
  return stack !== undefined && !EMPTY_STATUSES.includes(stack.status);
}

/** The clusters that a deploy would meet. None while the stack is between two templates. */
export function deployedClusters(stack: DeployedStack | undefined): TemplateCluster[] {
  return hasResources(stack) && isSettled(stack.status) ? clustersIn(stack.template, new DeployedScope(stack)) : [];
}

/** What deploying a template would do to the etcd clusters of a stack, and whether it should go ahead. */
export function preflight(input: PreflightInput): Preflight {
  const { stackName, deployed, template } = input;
  if (hasResources(deployed) && !isSettled(deployed.status)) {
    return conclude([unsettledFinding(stackName, deployed.status)], []);
  }
  const judged = hasResources(deployed) ? judgeStack(input, deployed) : clustersIn(template).map(judgeCreation);
  if (judged.length === 0) {
    throw new Error(
      `${stackName} has no etcd cluster, deployed or in the template. For other stacks, use exports check.`,
    );
  }
  const findings = [...judged.flatMap((each) => each.findings), ...exportFindings(input)];
  return conclude(
    findings,
    judged.map(({ cluster }) => cluster),
  );
}

function conclude(found: readonly Finding[], clusters: readonly ClusterPreflight[]): Preflight {
  const findings = LEVELS.flatMap((level) => found.filter((finding) => finding.level === level));
  const worst = findings[0]?.level ?? 'warning';
  return { verdict: worst === 'warning' ? 'safe' : worst, findings, clusters };
}

function unsettledFinding(stackName: string, status: string): Finding {
  const fix = isBusy(status)
    ? `Wait for it with cdk-etcd watch ${stackName}.`
    : 'Some resources follow one template and some another, so finish its rollback or deletion first.';
  // CloudFormation takes an update after one that failed with rollback switched off.
  const level = ['CREATE_FAILED', 'UPDATE_FAILED'].includes(status) ? 'unsafe' : 'refused';
  return { level, id: 'stack-status', cluster: null, message: `The stack is ${status}. ${fix}` };
}

function exportFindings({ exports }: PreflightInput): Finding[] {
  if (exports === 'safe') return [];
  const message =
    exports === 'unsafe'
      ? "An imported export would go or change, or an export's name is taken."
      : 'Only a deploy can tell whether an imported export stays.';
  return [{ level: exports, id: 'exports', cluster: null, message }];
}

function judgeStack({ stackName, template, parameters, live }: PreflightInput, deployed: DeployedStack): Judged[] {
  // Every cluster would look new, and so safe.
  if (!deployed.template.Resources) throw new Error(`Cannot read the deployed template of ${stackName}.`);
  const scope = new ProposedScope(deployed, template, parameters);
  const [before, after] = [deployedClusters(deployed), clustersIn(template, scope)];
  const created = after.filter(({ bucket }) => !before.some((old) => old.bucket === bucket));
  const existing = before.map((old) => {
    const state = live.get(old.name);
    if (!state) throw new Error(`The state of cluster ${old.name} was not read.`);
    const next = after.find(({ bucket }) => bucket === old.bucket);
    return next
      ? judgedAs('update', next, judgeUpdate({ stackName, old, next, live: state, scope }), state)
      : judgedAs('delete', old, judgeDeletion(old, created, state, scope), state);
  });
  return [...existing, ...created.map(judgeCreation)];
}

function judgeCreation(next: TemplateCluster): Judged {
  const remarks = remark('refused', 'forbidden', whyCreationForbidden(next.proposal));
  return judgedAs('create', next, { upgrade: null, steps: joinSteps(undefined, next), losses: [], remarks });
}

function judgeDeletion(
  old: TemplateCluster,
  created: readonly TemplateCluster[],
  { spec }: LiveCluster,
  scope: ProposedScope,
): Judgement {
  const rename = whyRenameRefused(
    [old.name],
    created.map(({ name }) => name),
  );
  const message = 'The cluster is not in the template, so it would be deleted with its volumes and addresses.';
  return {
    upgrade: null,
    steps: removalSteps(old, undefined),
    losses: lossesOf(old, undefined, spec, scope).map(({ loss }) => loss),
    remarks: remark(rename ? 'refused' : 'unsafe', 'cluster-deleted', rename ?? message),
  };
}

function judgedAs(
  change: ClusterPreflight['change'],
  { name: cluster }: TemplateCluster,
  { remarks, ...effects }: Judgement,
  live?: LiveCluster,
): Judged {
  const snapshotAgeSeconds = (live && valueOf(live.snapshotAgeSeconds)) ?? null;
  const state = { health: live?.health ?? null, leader: live?.leader ?? null, snapshotAgeSeconds };
  return {
    cluster: { cluster, change, ...state, ...effects },
    findings: remarks.map((each) => ({ ...each, cluster })),
  };
}
