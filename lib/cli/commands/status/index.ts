import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { timeOption } from '../../../heartbeat/arguments';
import { messageOf } from '../../../model/errors';
import { describeHoles, holesIn } from '../../../model/history/segments';
import { windowOf } from '../../../model/history/windows';
import { lookUp, valueOf } from '../../../model/known';
import { isWell } from '../../../model/state/health';
import { ChangeLog } from '../../../snapshots/change-log';
import { DeployProgress } from '../../cluster/deploy-progress';
import { findCluster } from '../../cluster/find';
import { clusterStatus } from '../../cluster/status';
import type { ClusterStatus } from '../../cluster/status-shape';
import { Context } from '../../context';
import { onCluster } from '../../input/options';
import { toJson } from '../../output/print';
import { snapshotRow } from '../snapshot/list';
import { statusText } from './text';

interface Options {
  readonly watch?: boolean;
  readonly every: number;
}

export function statusCommand(): Command {
  return onCluster(new Command('status'))
    .summary("show a cluster's members, last snapshot and what it is waiting for")
    .description(
      'Show a cluster as its members last reported it. Exits 1 unless it is healthy, or a standby that keeps up.',
    )
    .option('--watch', 'keep showing it, until interrupted')
    .addOption(timeOption('--every', 'with --watch, the time between looks', '5s'))
    .action(async (stackName: string, options: Options, command: Command) => {
      const context = new Context(command);
      const read = (): Promise<ClusterStatus> => readStatus(context, stackName);
      const status = await read();
      if (options.watch) return watch(status, read, { everyMs: options.every, json: context.json });
      context.print(status, statusText);
      if (!isWell(status.health)) process.exitCode = 1;
    });
}

/** Redraws a terminal. Elsewhere it writes each change, as text or as a line of JSON. A failed look does not end it. */
async function watch(
  first: ClusterStatus,
  read: () => Promise<ClusterStatus>,
  { everyMs, json }: { everyMs: number; json: boolean },
): Promise<never> {
  const redraws = process.stdout.isTTY && !json;
  let shown: string | undefined;
  for (let status: ClusterStatus | undefined = first; ;) {
    const gist =
      status && JSON.stringify(status, (key, value: unknown) => (/(age|lag)Seconds$/i.test(key) ? undefined : value));
    if (status && (redraws || gist !== shown)) {
      if (redraws) console.clear();
      console.log(json ? toJson(status) : `${statusText(status)}\n`);
      shown = gist;
    }
    await sleep(everyMs);
    status = await read().catch(
      (error: unknown) => void console.error(`cdk-etcd: will keep trying: ${messageOf(error)}`),
    );
  }
}

async function readStatus(context: Context, stackName: string): Promise<ClusterStatus> {
  const { stack, resources, state, spec, catalogue } = await findCluster(context, stackName);
  const [record, reports, newest, drill, deploy] = await Promise.all([
    state.readRecord(),
    state.readReports(spec.members),
    lookUp(catalogue.newest()),
    state.readDrill(),
    lookUp(new DeployProgress(context).standing(stack, resources)),
  ]);
  const snapshot = valueOf(newest);
  const log = new ChangeLog(catalogue.store, catalogue.prefix);
  const segments = snapshot && valueOf(await lookUp(log.from(snapshot.manifest.clusterId, snapshot.manifest.revision)));
  return clusterStatus({
    stack,
    deploy: valueOf(deploy),
    awsFlags: context.awsFlags,
    spec,
    record: record?.value,
    reports,
    drill,
    lastSnapshot: snapshot && snapshotRow(catalogue, snapshot),
    lastLogged: snapshot && windowOf(snapshot, segments ?? [])?.to,
    logLoss: snapshot && describeHoles(holesIn(segments ?? [], snapshot.manifest.revision)),
    snapshotProblem: newest.state === 'unknown' ? newest.reason : undefined,
  });
}
