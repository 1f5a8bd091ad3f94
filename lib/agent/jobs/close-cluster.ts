import { Fence } from '../../etcd/fence';
import { arePortsClosed } from '../../model/agent/decide/close';
import { shutsClientsOut, type Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import type { Node } from '../node';
import { copyHolds } from './backup-copies';
import { hasLogged } from './change-log';
import { saveSnapshot, type Saved } from './snapshots';

export const CLOSING_FENCE = 'closing';
const TRIES = 3;
const PAUSE_MS = { betweenTries: 3_000, betweenLooks: 200 };
const PATIENCE_MS = { usual: 30_000, forCopies: 3 * 60_000 };

/** Ends the cluster's writes for good, and saves all of them. */
export async function closeCluster(
  node: Node,
  situation: Situation,
  signal: AbortSignal,
  pin?: string,
): Promise<Saved> {
  if (shutsClientsOut(situation)) await awaitClosedPorts(node, situation, signal);
  for (let tried = 1; ; tried++) {
    try {
      const saved = await fenceAndSave(node, situation, signal, pin);
      if (situation.spec.closing) await awaitCopies(node, situation, saved, signal);
      return saved;
    } catch (error) {
      if (tried === TRIES || signal.aborted) throw error;
      node.log.write('warn', `cannot save the last writes yet: ${messageOf(error)}`);
      await node.clock.sleep(PAUSE_MS.betweenTries, signal);
    }
  }
}

async function fenceAndSave(node: Node, situation: Situation, signal: AbortSignal, pin?: string): Promise<Saved> {
  const cluster = node.etcd.cluster([node.self.address], { name: 'the cluster', patienceMs: PAUSE_MS.betweenTries });
  const fence = new Fence(cluster, CLOSING_FENCE);
  try {
    const revision = await fence.raise();
    node.log.write('info', 'fenced the cluster against writes', { revision });
    await awaitLog(node, situation, revision, signal);
    const saved = await saveSnapshot(node, situation, signal, { pin });
    if (await fence.holdsAt(revision)) return saved;
    await fence.lift();
    throw new Error(`etcd went on past its fence at revision ${revision}`);
  } finally {
    cluster.close();
  }
}

/** The snapshot holds every write anyway. The log only adds the moments just before the end, so it may not fail this. */
async function awaitLog(node: Node, situation: Situation, revision: number, signal: AbortSignal): Promise<void> {
  if (!situation.spec.snapshots.changeLogSeconds) return;
  if (!(await comesTrue(node, signal, () => hasLogged(node, situation, revision))))
    node.log.write('warn', `the change log has not reached the last revision, ${revision}`);
}

/** Once the machines have gone, nothing would copy it. */
async function awaitCopies(node: Node, { spec }: Situation, { manifest }: Saved, signal: AbortSignal): Promise<void> {
  const waits = (spec.snapshots.copies ?? []).map(async (copy) => {
    const holds = copyHolds(node, copy);
    if (!(await comesTrue(node, signal, () => holds(manifest), PATIENCE_MS.forCopies)))
      node.log.write('error', `the last snapshot has not reached the copy ${copy.name}`);
  });
  await Promise.all(waits);
}

/** One whose agent is gone never closes its port, and the last writes count for more. */
export async function awaitClosedPorts(
  node: Node,
  { spec }: Situation,
  signal: AbortSignal,
  areClosed = arePortsClosed,
): Promise<void> {
  if (!(await comesTrue(node, signal, async () => areClosed(spec, await node.state.readReports(spec.members)))))
    node.log.write('warn', 'not every member has closed its client port');
}

async function comesTrue(
  { clock }: Node,
  signal: AbortSignal,
  condition: () => Promise<boolean>,
  patienceMs = PATIENCE_MS.usual,
): Promise<boolean> {
  const giveUpAtMs = clock.now().steadyMs + patienceMs;
  for (; clock.now().steadyMs < giveUpAtMs; await clock.sleep(PAUSE_MS.betweenLooks, signal)) {
    signal.throwIfAborted();
    if (await condition().catch(() => false)) return true;
  }
  return false;
}
