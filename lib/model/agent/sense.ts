import { canJoin, freshStatus, type Reports } from '../state/status';
import type { EtcdStatus, Observation, Service } from './decide/observation';
import { isDispensable } from './decide/replace';
import { planOf, type Plan } from './decide/situation';
import { permissionOf, type DeployWatch } from './deploy-watch';
import { etcdViewOf, type EtcdView } from './etcd-view';
import { needsAuth } from './questions';
import type { Now, Readings, UnitReading } from './readings';

/** One exit may be bad luck. This many with no answer in between are not. */
const CRASHES_IN_A_ROW = 2;

export interface SenseMemory {
  readonly crashesAtLastAnswer?: number;
  readonly crashingSinceMs?: number;
  readonly indispensableSinceMs?: number;
  readonly restore?: { readonly id: string; readonly sinceMs: number };
  /** Since when all have been healthy, and how many had moved in the roll by then. */
  readonly steady?: { readonly sinceMs: number; readonly moved?: number };
}

function crashesBefore(
  { crashesAtLastAnswer = Infinity }: SenseMemory,
  { crashes }: UnitReading,
  local?: EtcdStatus,
): number {
  return local ? crashes : Math.min(crashes, crashesAtLastAnswer);
}

export function isCrashing(memory: SenseMemory, unit: UnitReading, local?: EtcdStatus): boolean {
  return unit.active && unit.crashes - crashesBefore(memory, unit, local) >= CRASHES_IN_A_ROW;
}

/** What the readings show of the machine and the cluster. */
export function sense(
  before: SenseMemory,
  readings: Readings,
  deploy: DeployWatch,
  { steadyMs }: Now,
): { memory: SenseMemory; observation: Observation } {
  const { self, architecture, addressReady, volume, disk, spec, record, request, unit, reports } = readings;
  const plan = planOf(readings, disk?.note);
  const view = etcdViewOf(readings.etcd, self, plan?.record);
  const restoreId = plan?.record.restore?.id;
  const isSpare = isDispensable(
    view.members,
    view.members?.find(({ address }) => address === self.address),
  );
  const memory = {
    crashesAtLastAnswer: crashesBefore(before, unit, view.local),
    crashingSinceMs: isCrashing(before, unit, view.local) ? (before.crashingSinceMs ?? steadyMs) : undefined,
    indispensableSinceMs: isSpare ? undefined : (before.indispensableSinceMs ?? steadyMs),
    restore:
      restoreId === undefined
        ? undefined
        : before.restore?.id === restoreId
          ? before.restore
          : { id: restoreId, sinceMs: steadyMs },
    steady: steadiness(before, view, plan, steadyMs),
  };
  const names = plan?.spec.members.map(({ name }) => name) ?? [];
  const observation: Observation = {
    self,
    architecture,
    addressReady,
    volume,
    disk,
    service: serviceOf(readings, memory, steadyMs),
    spec,
    record,
    request,
    stackStatus: readings.stackStatus,
    access: readings.access,
    hasAuth: plan && disk && needsAuth(plan, disk) ? (readings.isAuthOn ?? true) : undefined,
    steadySeconds: (steadyMs - (memory.steady?.sinceMs ?? steadyMs)) / 1000,
    secondsFenced: memory.restore && (steadyMs - memory.restore.sinceMs) / 1000,
    secondsIndispensable:
      memory.indispensableSinceMs === undefined ? undefined : (steadyMs - memory.indispensableSinceMs) / 1000,
    absentMembers: reports ? names.filter((name) => !canJoin(reports, name)) : [],
    othersTakeClients: reports && names.some((name) => name !== self.name && takesClients(reports, name, view)),
    others: reports && names.filter((name) => name !== self.name).map((name) => freshStatus(reports, name)),
    departures: readings.departures,
    freshToken: readings.freshToken,
    ...permissionOf(deploy, spec),
    ...view,
  };
  return { memory, observation };
}

function takesClients(reports: Reports, name: string, { members = [] }: EtcdView): boolean {
  const isHealthy = members.some((member) => member.name === name && member.healthy);
  return isHealthy && freshStatus(reports, name)?.acceptsClients === true;
}

function steadiness(
  { steady }: SenseMemory,
  { members }: EtcdView,
  plan: Plan | undefined,
  nowMs: number,
): SenseMemory['steady'] {
  if (!members?.every(({ healthy }) => healthy) || plan?.record.claim) return undefined;
  const moved = plan?.record.roll?.moved.length;
  return steady && steady.moved === moved ? steady : { sinceMs: nowMs, moved };
}

function serviceOf(
  { unit, isMisaddressed, exitReason }: Readings,
  { crashingSinceMs }: SenseMemory,
  nowMs: number,
): Service {
  if (!unit.active) return { state: 'stopped' };
  return crashingSinceMs === undefined
    ? { state: 'running', misaddressed: isMisaddressed }
    : { state: 'crashing', reason: `etcd exits: ${exitReason}`, forSeconds: (nowMs - crashingSinceMs) / 1000 };
}
