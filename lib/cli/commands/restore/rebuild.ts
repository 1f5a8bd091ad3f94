import type { Command } from 'commander';
import { isCopying } from '../../../model/replication/copy';
import {
  highestRevision,
  restoreWaitsFor,
  servesClients,
  vouchedVolumes,
  type ClusterView,
} from '../../../model/restore/rebuild';
import { whyNotPrimary } from '../../../model/standby/role';
import { conditionOf } from '../../../model/state/status';
import { findCluster, requireIdle, type FoundCluster } from '../../cluster/find';
import { viewOf, waitOn, type PlacedRequest } from '../../cluster/requests';
import type { Context } from '../../context';
import { addWords, onCluster, yesOption } from '../../input/options';

/** What `restore` and `recover` have in common. */
export interface RebuildOptions {
  readonly yes?: boolean;
  readonly assumeDown?: string[];
}

export interface Rebuild {
  readonly cluster: FoundCluster;
  readonly view: ClusterView;
  readonly terms: { readonly revisionFloor: number; readonly assumedDown: string[]; readonly attempt: string };
}

/** The shape of both commands' `--json`. */
export interface RebuildResult {
  readonly generation: number;
  readonly source: string;
  readonly sha256: string;
  /** The last revision of the data that came back. */
  readonly restoredRevision: number;
  /** The revision at which the cluster goes on. */
  readonly revision: number;
  /** For a restore: whether the cluster kept its users and roles, and how the backup's differed. */
  readonly access?: { readonly kept: boolean; readonly differences: readonly string[] };
  readonly complete: boolean;
  readonly missing: readonly { readonly name: string; readonly reason: string }[];
}

export function withRebuildOptions(command: Command): Command {
  return onCluster(command)
    .option('--assume-down <members>', 'members that do not report, and that you know are not running etcd', addWords)
    .addOption(yesOption());
}

export async function prepareRebuild(context: Context, stack: string, options: RebuildOptions): Promise<Rebuild> {
  const cluster = await findCluster(context, stack);
  requireIdle(cluster);
  const view = await viewOf(cluster);
  if (isCopying(view.record)) {
    throw new Error(
      'The cluster is a copy, which only cdk-etcd cutover may open. To start over, destroy the stack and deploy it again.',
    );
  }
  const refusal = whyNotPrimary(view.record);
  if (refusal) throw new Error(`Nothing was changed: ${refusal}.`);
  const assumedDown = vouchedVolumes(view, options.assumeDown ?? []);
  const terms = { revisionFloor: highestRevision(view), assumedDown, attempt: cluster.spec.attempt };
  return { cluster, view, terms };
}

/** Follows a confirmed restore or recovery to its end. The agents finish it even if this command does not. */
export async function finishRebuild(
  { cluster, view: before }: Rebuild,
  request: PlacedRequest,
): Promise<RebuildResult> {
  const view = await waitOn(cluster, (seen) =>
    restoreWaitsFor(seen, request.id, before.record.generation?.number ?? 0),
  );
  const { generation } = view.record;
  if (!generation?.origin) throw new Error('The record does not say what was restored.');
  const { source, sha256, revision, firstRevision } = generation.origin;
  const missing = view.members
    .filter(({ name }) => !servesClients(view, name))
    .map(({ name }) => ({ name, reason: conditionOf(view.reports, name) }));
  const result = { generation: generation.number, source, sha256, restoredRevision: revision, revision: firstRevision };
  return { ...result, complete: missing.length === 0, missing };
}

export function printRebuild(context: Context, result: RebuildResult): void {
  const { source, restoredRevision, revision, missing } = result;
  const lines = [
    `Restored ${source}, up to its revision ${restoredRevision}. The cluster serves, from revision ${revision}.`,
    ...(missing.length > 0
      ? ['It is incomplete. These members will set their data aside and join once they can:']
      : []),
    ...missing.map(({ name, reason }) => `  ${name}: ${reason}`),
  ];
  context.print(result, () => lines.join('\n'));
  if (!result.complete) process.exitCode = 1;
}
