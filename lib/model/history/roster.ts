import * as z from 'zod';
import { showKey } from '../replication/key-range';

/** What etcd holds beside its keys, and no watch shows, is its roster: the leases and the access. */

/** Each name with what etcd stores under it, both in base64. A user's holds the hash of its password. */
const Stored = z.array(z.tuple([z.string(), z.string()]));

/** The auth switch, the users and the roles. */
export const Access = z.object({ enabled: z.boolean(), revision: z.number(), users: Stored, roles: Stored });
export type Access = z.infer<typeof Access>;

/** The seconds that each was granted for, by its id in decimal. */
export type Leases = ReadonlyMap<string, number>;

export interface Roster {
  readonly access: Access;
  readonly leases: Leases;
}

/** Rises with every change in one cluster. Its revision does so with all but `auth enable`. */
export function versionOf({ revision, enabled }: Pick<Access, 'revision' | 'enabled'>): number {
  return revision * 2 + Number(enabled);
}

export function isLaterAccess<Offered extends { readonly version: number }>(
  offered: Offered | undefined,
  held: { readonly version?: number } | undefined,
): offered is Offered {
  return offered !== undefined && offered.version > (held?.version ?? -1);
}

/** What an agent saw when it once looked at its etcd. */
export const Look = z.object({ atMs: z.number(), revision: z.number(), accessVersion: z.number() });
export type Look = z.infer<typeof Look>;

/** A look that found the roster changed. */
export interface RosterChange extends Look {
  /** The look before, unless this is the agent's first. */
  readonly previous?: Look;
  readonly access: Access;
  readonly granted: readonly (readonly [id: string, seconds: number])[];
  readonly ended: readonly string[];
}

export function leasesAfter(changes: readonly RosterChange[], before: Leases = new Map()): Leases {
  const leases = new Map(before);
  for (const { granted, ended } of changes) {
    for (const id of ended) leases.delete(id);
    for (const [id, seconds] of granted) leases.set(id, seconds);
  }
  return leases;
}

const MOST_DIFFERENCES = 20;

/** How a backup's access differs from the cluster's, in phrases that hold no secret. */
export function accessDifferences(backup: Access, present: Access): string[] {
  const compare = (noun: string, what: string, theirs: Access['users'], ours: Access['users']): string[] => {
    const [then, now] = [new Map(theirs), new Map(ours)];
    return [...new Set([...then.keys(), ...now.keys()])].flatMap((name) => {
      const subject = `${noun} ${showKey(Buffer.from(name, 'base64').subarray(0, 100))}`;
      if (!now.has(name)) return `${subject} is only in the backup`;
      if (!then.has(name)) return `${subject} is not in the backup`;
      return then.get(name) === now.get(name) ? [] : `${subject} has ${what} in the backup`;
    });
  };
  const all = [
    ...(backup.enabled === present.enabled ? [] : [`auth is ${backup.enabled ? 'on' : 'off'} in the backup`]),
    ...compare('user', 'another password or other roles', backup.users, present.users),
    ...compare('role', 'other permissions', backup.roles, present.roles),
  ];
  const more = all.length - MOST_DIFFERENCES;
  return more > 0 ? [...all.slice(0, MOST_DIFFERENCES), `and ${more} more`] : all;
}

/** For a lease that ended before any agent could look its time up. So it should end soon. */
export const UNKNOWN_LEASE_SECONDS = 60;
