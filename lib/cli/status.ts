import { Command } from 'commander';
import { windowOf } from '../model/snapshots/log/windows';
import { lookUp, valueOf } from '../model/known';
import { Catalogue } from '../snapshots/catalogue';
import { ChangeLog } from '../snapshots/change-log';
import { clusterStatus, type ClusterStatus } from './cluster-status';
import { Context } from './context';
import { findCluster } from './find-cluster';
import { duration, size, table } from './format';
import { onCluster } from './options';
import { snapshotRow } from './snapshot/list';

export function statusCommand(): Command {
  return onCluster(new Command('status'))
    .summary("show a cluster's members, last snapshot and what it is waiting for")
    .description('Show a cluster as its members last reported it. Exits 1 unless it is healthy.')
    .action(async (stackName: string, options: { cluster?: string }, command: Command) => {
      const context = new Context(command);
      const status = await readStatus(context, stackName, options.cluster);
      context.print(status, statusText);
      if (status.health !== 'healthy') process.exitCode = 1;
    });
}

async function readStatus(context: Context, stackName: string, clusterName?: string): Promise<ClusterStatus> {
  const { stack, state, spec } = await findCluster(context, stackName, clusterName);
  const catalogue = new Catalogue(context.bucket(spec.snapshots.bucket), spec.snapshots.prefix, state.bucket.name);
  const [record, reports, newest, drill] = await Promise.all([
    state.readRecord(),
    state.readReports(spec.members),
    lookUp(catalogue.newest()),
    state.readDrill(),
  ]);
  const snapshot = valueOf(newest);
  const log = new ChangeLog(catalogue.store, catalogue.prefix);
  const segments = snapshot && valueOf(await lookUp(log.from(snapshot.manifest.clusterId, snapshot.manifest.revision)));
  return clusterStatus({
    stack,
    spec,
    record: record?.value,
    reports,
    drill,
    lastSnapshot: snapshot && snapshotRow(catalogue, snapshot),
    lastLogged: snapshot && windowOf(snapshot, segments ?? [])?.to,
    snapshotProblem: newest.state === 'unknown' ? newest.reason : undefined,
  });
}

function statusText(status: ClusterStatus): string {
  const { lastSnapshot, lastLogged, lastDrill, following, notes, change, drift, lastFailure, members, waitingFor } =
    status;
  const cell = (value: string | number | null): string => String(value ?? '-');
  const since = (time: string): string => duration((Date.now() - Date.parse(time)) / 1000);
  const age = lastSnapshot && since(lastSnapshot.createdAt);
  const summary = table([
    ['Cluster', `${status.stack}/${status.cluster}: ${status.health} (stack ${status.stackStatus})`],
    ['Endpoint', status.endpoint],
    ['etcd', `${cell(status.version)}, leader ${cell(status.leader)}, revision ${cell(status.revision)}`],
    ['Snapshot', lastSnapshot ? `${age} ago, revision ${lastSnapshot.revision}, ${lastSnapshot.location}` : 'none'],
    ...(lastLogged
      ? [['Change log', `up to revision ${lastLogged.revision}, written ${since(lastLogged.time)} ago`]]
      : []),
    ...(following
      ? [
          [
            'Following',
            `${cell(following.source)}, at revision ${cell(following.revision)} of ${cell(following.sourceRevision)}`,
          ],
        ]
      : []),
    ...notes.map((note) => ['Note', note]),
    ...(lastDrill
      ? [['Drill', `${lastDrill.failure ? 'failed' : 'passed'} ${duration(lastDrill.ageSeconds)} ago`]]
      : []),
    ...(change ? [['Under way', change]] : []),
    ...(lastFailure ? [['Last failure', lastFailure]] : []),
    ...(drift ? [['Drift', drift]] : []),
  ]);
  const rows = members.map((member) => [
    ...[member.name, member.state, member.role, member.version, member.revision].map(cell),
    cell(member.databaseBytes && size(member.databaseBytes)),
    ...[member.address, member.zone, member.instanceId].map(cell),
    member.reportAgeSeconds === null ? 'never' : `${duration(member.reportAgeSeconds)} ago`,
  ]);
  const heading = ['MEMBER', 'STATE', 'ROLE', 'VERSION', 'REVISION', 'SIZE', 'ADDRESS', 'ZONE', 'MACHINE', 'REPORTED'];
  const waiting = waitingFor.length > 0 ? ['Waiting for:', ...waitingFor].join('\n  ') : 'Waiting for nothing.';
  return [summary, table([heading, ...rows]), waiting].join('\n\n');
}
