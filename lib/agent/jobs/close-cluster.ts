import { setTimeout as sleep } from 'node:timers/promises';
import { Fence } from '../../etcd/fence';
import { shutsClientsOut, type Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import { chainAfter } from '../../model/history/segments';
import { freshStatus } from '../../model/state/status';
import { ChangeLog } from '../../snapshots/change-log';
import type { Node } from '../node';
import { saveSnapshot, type Saved } from './snapshots';
import { catalogueOf } from './tools';

const TRIES = 3;
const PAUSE_MS = { betweenTries: 3_000, betweenLooks: 500 };
const PATIENCE_MS = 30_000;

/** Ends the cluster's writes for good, and saves all of them. */
export async function closeCluster(node: Node, situation: Situation, signal: AbortSignal): Promise<Saved> {
  // One whose agent is gone never closes its port, and the last writes count for more.
  if (shutsClientsOut(situation) && !(await comesTrue(() => arePortsClosed(node, situation))))
    node.log.write('warn', 'not every member has closed its client port');
  for (let tried = 1; ; tried++) {
    try {
      return await fenceAndSave(node, situation, signal);
    } catch (error) {
      if (tried === TRIES || signal.aborted) throw error;
      node.log.write('warn', `cannot save the last writes yet: ${messageOf(error)}`);
      await sleep(PAUSE_MS.betweenTries);
    }
  }
}

async function fenceAndSave(node: Node, situation: Situation, signal: AbortSignal): Promise<Saved> {
  const cluster = node.etcd.cluster([node.self.address], { name: 'the cluster', patienceMs: PAUSE_MS.betweenTries });
  const fence = new Fence(cluster, 'closing');
  try {
    const revision = await fence.raise();
    node.log.write('info', 'fenced the cluster against writes', { revision });
    await awaitLog(node, situation, revision);
    const saved = await saveSnapshot(node, situation, signal);
    if (await fence.holdsAt(revision)) return saved;
    await fence.lift();
    throw new Error(`etcd went on past its fence at revision ${revision}`);
  } finally {
    cluster.close();
  }
}

/** The snapshot holds every write anyway. The log only adds the moments just before the end, so it may not fail this. */
async function awaitLog(node: Node, situation: Situation, revision: number): Promise<void> {
  if (!situation.spec.snapshots.changeLogSeconds) return;
  if (!(await comesTrue(() => isLogged(node, situation, revision))))
    node.log.write('warn', `the change log has not reached the last revision, ${revision}`);
}

async function comesTrue(condition: () => Promise<boolean>): Promise<boolean> {
  for (const giveUpAtMs = performance.now() + PATIENCE_MS; performance.now() < giveUpAtMs;) {
    if (await condition().catch(() => false)) return true;
    await sleep(PAUSE_MS.betweenLooks);
  }
  return false;
}

async function arePortsClosed({ state }: Node, { spec: { members } }: Situation): Promise<boolean> {
  const reports = await state.readReports(members);
  return members.every(({ name }) => !freshStatus(reports, name)?.acceptsClients);
}

async function isLogged(node: Node, { spec, local }: Situation, revision: number): Promise<boolean> {
  const catalogue = catalogueOf(node, spec);
  const clusterId = local?.clusterId ?? '';
  const log = new ChangeLog(catalogue.store, catalogue.prefix);
  if (chainAfter(revision - 1, await log.from(clusterId, revision)).length > 0) return true;
  // A log begins with the first write after a snapshot, and there may have been none.
  const { manifest } = (await catalogue.newest()) ?? {};
  return manifest?.clusterId !== clusterId || manifest.revision >= revision;
}
