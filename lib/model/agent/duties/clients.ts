// Every member checks etcd's users and roles against the template's clients, and the first in rank sets them right.
import type { AuthOccasion } from '../../clients/auth-plan';
import { markOf } from '../../clients/identity';
import { isCopying } from '../../replication/copy';
import { isInReserve } from '../../standby/role';
import { minorOf } from '../../upgrades/version';
import { mayHoldRevokedConnections, type Situation } from '../decide/situation';
import { keyOf, wanted } from '../supervision';
import { rankOf } from '../decide/rank';
import type { Occasion, Tended } from './turns';

const RECHECK_MS = { settled: 5 * 60_000, unsettled: 500, failed: 3_000 };
/** The first in rank may have no agent. */
const HEAD_START_MS = 10_000;
/** Time for every member that has connections to close to have taken the claim for it. */
const ALL_RESTARTED_AFTER_SECONDS = 20;
const PROBLEM_AFTER_MS = 60_000;

export interface ClientsMemory {
  /** Of the generation and the clients that the next three are about. */
  readonly key?: string;
  readonly dueAtMs?: number;
  readonly unsettledSinceMs?: number;
  readonly failure?: string;
  /** What was last found in force, and in which generation. */
  readonly settled?: { readonly mark: string; readonly token?: string };
}

export function tendClients(before: ClientsMemory, { situation, jobs, now }: Occasion): Tended<ClientsMemory> {
  const { clients } = situation.spec;
  if (!clients) return { memory: {}, duties: {} };
  const settled = { mark: markOf(clients), token: situation.record.generation?.token };
  const occasion = occasionOf(situation);
  const key = keyOf(settled, occasion, situation.spec.revoked?.length);
  let memory: ClientsMemory = before.key === key ? before : { key, settled: before.settled };
  const end = jobs.ended.clients;
  if (end?.key === key && end.result) memory = { key, settled, dueAtMs: end.atMs + RECHECK_MS.settled };
  else if (end?.key === key) {
    const dueAtMs = end.atMs + (end.failure ? RECHECK_MS.failed : RECHECK_MS.unsettled);
    memory = {
      ...memory,
      dueAtMs,
      unsettledSinceMs: memory.unsettledSinceMs ?? end.atMs,
      failure: end.failure?.reason,
    };
  }
  if (!mayLookAtAuth(situation)) return { memory, duties: {} };
  const running = wanted(jobs.running.clients);
  if (running?.key === key) return { memory, duties: { clients: running } };
  if (now.steadyMs < (memory.dueAtMs ?? -Infinity)) return { memory, duties: {} };
  const mayChange = now.steadyMs - (memory.unsettledSinceMs ?? now.steadyMs) >= rankOf(situation) * HEAD_START_MS;
  return { memory, duties: { clients: { key, terms: { situation, clients, occasion, mayChange } } } };
}

function occasionOf(situation: Situation): AuthOccasion {
  const { spec, machinesSettled, steadySeconds } = situation;
  if (!spec.isRollback) return 'deployed';
  const hasRestarted = !mayHoldRevokedConnections(situation);
  return hasRestarted && machinesSettled && steadySeconds >= ALL_RESTARTED_AFTER_SECONDS
    ? 'rolled back'
    : 'rolling back';
}

/** A copy or a standby must stay the same as its source, and auth would stop an upgrade from 3.4. */
function mayLookAtAuth({ listed, record, spec, missingState }: Situation): boolean {
  const isHeld = missingState ?? record.restore ?? record.fence ?? spec.closing;
  return (
    listed?.healthy === true && !isHeld && !isCopying(record) && !isInReserve(record) && minorOf(record.version) >= 5
  );
}

/** A restore or a cutover brings other users, so the client port stays closed until they have been set right. */
export function awaitsClients({ settled }: ClientsMemory, { spec, record }: Situation): boolean {
  return spec.clients !== undefined && minorOf(record.version) >= 5 && settled?.token !== record.generation?.token;
}

export function clientsProblem({ failure, unsettledSinceMs }: ClientsMemory, nowMs: number): string | undefined {
  const hasLasted = nowMs - (unsettledSinceMs ?? nowMs) >= PROBLEM_AFTER_MS;
  return failure && hasLasted ? `cannot set up the clients: ${failure}` : undefined;
}
