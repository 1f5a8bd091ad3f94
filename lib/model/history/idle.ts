import { servesClients, type ClusterView } from '../restore/rebuild';
import type { History } from './replay-plan';

/** From a member's look at etcd until its report is stored. */
export const REPORT_LAG_MS = 10_000;

/** What the members' reports show: no later revision had been written by that time. An idle cluster's log cannot. */
export function idleUntil(view: ClusterView, nowMs: number): History['idle'] {
  const serving = [...view.reports].flatMap(([name, report]) => (servesClients(view, name) ? report : []));
  if (serving.length === 0) return undefined;
  return {
    revision: Math.max(...serving.map(({ status }) => status.etcd?.revision ?? Infinity)),
    atMs: nowMs - 1000 * Math.min(...serving.map(({ ageSeconds }) => ageSeconds)) - REPORT_LAG_MS,
  };
}
