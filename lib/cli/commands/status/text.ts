import { isWell } from '../../../model/state/health';
import type { ClusterStatus, MemberRow, StandbyRow } from '../../cluster/status-shape';
import { toned } from '../../output/colour';
import { duration, size, sizeOfQuota, table } from '../../output/format';

const HEADING = ['MEMBER', 'STATE', 'ROLE', 'VERSION', 'REVISION', 'SIZE', 'ADDRESS', 'ZONE', 'MACHINE', 'REPORTED'];

const cell = (value: string | number | null): string => String(value ?? '-');
const since = (time: string): string => duration((Date.now() - Date.parse(time)) / 1000);

export function statusText(status: ClusterStatus): string {
  const { members, waitingFor } = status;
  const next = status.next.map(({ command, why }) => `${command}  # ${why}`);
  return [
    table(summaryRows(status).flatMap(([label, text]) => (text ? [[label, text]] : []))),
    table([HEADING, ...members.map(memberCells)]),
    waitingFor.length > 0 ? ['Waiting for:', ...waitingFor].join('\n  ') : 'Waiting for nothing.',
    ...(next.length > 0 ? [['Next:', ...next].join('\n  ')] : []),
  ].join('\n\n');
}

function summaryRows(status: ClusterStatus): [label: string, text: string | null | undefined][] {
  const { health, deploy, lastSnapshot: snapshot, lastLogged, lastDrill, following, standby } = status;
  const tone = isWell(health) ? 'good' : health === 'unavailable' ? 'bad' : 'doubtful';
  return [
    ['Cluster', `${status.stack}/${status.cluster}: ${toned(tone, health)} (stack ${status.stackStatus})`],
    ['Endpoint', status.endpoint],
    ['etcd', `${cell(status.version)}, leader ${cell(status.leader)}, revision ${cell(status.revision)}`],
    ['Database', status.databaseBytes === null ? null : sizeOfQuota(status.databaseBytes, status.quotaBytes)],
    [
      'Snapshot',
      snapshot ? `${since(snapshot.createdAt)} ago, revision ${snapshot.revision}, ${snapshot.location}` : 'none',
    ],
    ['Change log', lastLogged && `up to revision ${lastLogged.revision}, written ${since(lastLogged.time)} ago`],
    [
      'Following',
      following &&
        `${cell(following.source)}, at revision ${cell(following.revision)} of ${cell(following.sourceRevision)}`,
    ],
    ['Standby of', standby && standbyText(standby)],
    ...status.notes.map((note): [string, string] => ['Note', note]),
    ['Drill', lastDrill && `${lastDrill.failure ? 'failed' : 'passed'} ${duration(lastDrill.ageSeconds)} ago`],
    ['Deploy is at', deploy?.inProgress.join(', ')],
    ['Deploy failed', deploy?.failure],
    ['Under way', status.change],
    ['Last failure', status.lastFailure],
    ['Drift', status.drift],
  ];
}

function standbyText({ source, revision, loggedRevision, lagSeconds, delaySeconds }: StandbyRow): string {
  const lag = lagSeconds === null ? '' : `, ${duration(lagSeconds)} behind its log`;
  const delay = delaySeconds > 0 ? ` (delay ${duration(delaySeconds)})` : '';
  return `${cell(source)}, at revision ${cell(revision)} of ${cell(loggedRevision)}${lag}${delay}`;
}

function memberCells(member: MemberRow): string[] {
  const { state, databaseBytes, reportAgeSeconds } = member;
  return [
    member.name,
    toned(state === 'serving' ? 'good' : state === 'unreachable' ? 'bad' : 'doubtful', state),
    ...[member.role, member.version, member.revision, databaseBytes && size(databaseBytes)].map(cell),
    ...[member.address, member.zone, member.instanceId].map(cell),
    reportAgeSeconds === null ? 'never' : `${duration(reportAgeSeconds)} ago`,
  ];
}
