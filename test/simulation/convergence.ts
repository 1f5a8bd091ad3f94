import { isDeepStrictEqual } from 'node:util';
import { markOf } from '../../lib/model/clients/identity';
import { isCopying } from '../../lib/model/replication/copy';
import { isInReserve, isStandby } from '../../lib/model/standby/role';
import { runningConfig } from '../../lib/model/upgrades/roll';
import { minorOf } from '../../lib/model/upgrades/version';
import { isHealthy } from './etcd';
import type { World } from './world';

/** What keeps the cluster from being at rest with every member of the template serving, if anything does. */
export function whyNotConverged({ store, members, lastResults, source }: World): string | undefined {
  const record = store.record!;
  for (const member of members) {
    const result = lastResults.get(member);
    if (result?.state !== 'idle') return `${member.name} is ${result?.message ?? 'silent'}`;
  }
  if (record.claim ?? record.roll ?? record.restore ?? record.fence ?? record.promotion)
    return 'the record has a claim, a roll, a restore, a fence or a promotion';
  if (record.steppedDown && (store.spec!.standby ?? !record.steppedDown.lastSnapshot)) return 'it has stepped down';
  if (record.members.length !== members.length) return `the record has ${record.members.length} members`;
  const isCopy = isCopying(record);
  if (isCopy && source.fences.size > 0) return 'the source is fenced';
  const config = {
    ...runningConfig(record),
    acceptsClients: !isInReserve(record),
    ...(isStandby(record) && { takesReplay: true }),
  };
  for (const { name, server, volume } of members) {
    if (!isHealthy(server)) return `${name} is not a healthy voter`;
    const { peers, minor, isDowngrading, alarms } = server.data.log;
    if (!isCopy && !isDeepStrictEqual(server.config, config)) return `${name} does not run what the record names`;
    if (peers.length !== members.length) return `etcd has ${peers.length} members`;
    if (minor !== minorOf(record.version) || isDowngrading) return `the cluster's version is 3.${minor}`;
    if (record.steppedDown) continue;
    if (alarms.length > 0) return 'an alarm is raised';
    if (peers.some(({ wrongUrl }) => wrongUrl)) return 'a peer URL is wrong';
    if (volume.canGrow) return `${name} has yet to grow its file system`;
    if (volume.staging) return `${name} keeps staged data`;
    // Upkeep begins with the cutover.
    if (isCopy) continue;
    const { clients, revoked = [] } = store.spec!;
    if (clients && !isStandby(record) && server.data.log.clientsMark !== markOf(clients))
      return 'the clients are not set up';
    if (revoked.some(({ serial }) => !volume.note.revokedAtStart?.includes(serial)))
      return `${name} may have a revoked client's connections`;
    if (server.data.isFragmented) return `${name} is fragmented`;
    if (server.data.isDiverged && members.length > 1) return `${name} serves diverged data`;
    if (volume.setAside.length > 1) return `${name} keeps too many old directories`;
  }
  return undefined;
}
