// Who a client is to etcd, and which certificates no longer count.
import { createHash } from 'node:crypto';
import type { DeclaredClient, DeclaredClients, Revocation } from './config';

/** Users and roles that start with this are cdk-etcd's. No other is touched, but for `root` and the shared client's. */
export const OWN_PREFIX = 'cdk-etcd.';
export const SHARED_USER = 'client';

function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex');
}

/**
 * etcd revokes by serial number alone. So all certificates of one credential have the same, and one entry ends them all,
 * however often they were renewed. Its first digit keeps it positive and of one length.
 */
export function serialOf({ secretArn, revision, login }: DeclaredClient): string {
  return `4${digest([secretArn, revision, login]).slice(0, 31)}`;
}

/** New credentials are a new user, so the old stop working with the old user's deletion. */
export function userOf(client: DeclaredClient): string {
  return `${OWN_PREFIX}${client.name}.${serialOf(client).slice(-8)}`;
}

/** The client that a user stands for, whichever stack made it. */
export function clientNameIn(user: string): string | undefined {
  return user.startsWith(OWN_PREFIX) ? /^([^_]+)\.[0-9a-f]{8}$/.exec(user.slice(OWN_PREFIX.length))?.[1] : undefined;
}

export function isUserWith(serial: string, user: string): boolean {
  return user.endsWith(`.${serial.slice(-8)}`);
}

/** What a member reports once etcd's users and roles are as these ask. */
export function markOf(clients: DeclaredClients): string {
  return digest(clients).slice(0, 16);
}

/** All whose certificates this cluster's CA has signed. */
function holdersAmong(clients?: DeclaredClients): DeclaredClient[] {
  return clients ? [...clients.named, ...(clients.guests ?? [])] : [];
}

function isUnbounded({ rights, login }: DeclaredClient): boolean {
  return rights === 'admin' && login === 'certificate';
}

/** A guest's prefixes and password are those of its own cluster, so only an admin's certificate counts here. */
export function usersAmong({ named, guests = [] }: DeclaredClients): DeclaredClient[] {
  return [...named, ...guests.filter(isUnbounded)];
}

/** The cluster whose CA this one shares may issue a limited client's certificate at any time. */
export function needsAuth({ named, guests, shared }: DeclaredClients): boolean {
  return shared === 'off' || guests !== undefined || !named.every(isUnbounded);
}

interface Declaring {
  readonly clients?: DeclaredClients;
  readonly revoked?: readonly Revocation[];
}

/** Set if the template goes back to credentials that were withdrawn, which may be in anybody's hands. */
export function whyRevived({ revoked = [], clients: earlier }: Declaring, { clients }: Declaring): string | undefined {
  // Only its last certificate is on the list. The earlier ones, and another cluster's, lack nothing but its user's rights.
  if (earlier?.shared === 'off' && clients?.shared !== 'off')
    return 'The shared client has been revoked for good. Keep sharedClient: false, and add a client with admin: true.';
  const isWithdrawn = (client: DeclaredClient): boolean =>
    revoked.some(({ serial, mayReturn }) => serial === serialOf(client) && !mayReturn);
  const client = clients?.named.find(isWithdrawn);
  return (
    client &&
    `The client '${client.name}' has credentialsRevision ${client.revision}, which was revoked. Give a number that it has never had.`
  );
}

/** `sharedSerial` is that of the certificate in the shared secret. What a standby removes is its own credentials, and no name. */
export function clientsAfter(
  earlier: Declaring,
  { clients }: Declaring,
  {
    isRollback,
    sharedSerial,
    isStandby,
  }: { readonly isRollback: boolean; readonly sharedSerial?: string; readonly isStandby?: boolean },
): { clients?: DeclaredClients; revoked?: Revocation[] } {
  if (!clients && !earlier.clients) return {};
  // The agents must still see off the last of them.
  const now = clients ?? { named: [], shared: 'on' };
  const valid = [...holdersAmong(now).map(serialOf), ...(now.shared === 'on' ? [sharedSerial] : [])];
  const withdrawn = [...holdersAmong(earlier.clients).map(serialOf), ...(now.shared === 'off' ? [sharedSerial] : [])];
  const known = earlier.revoked ?? [];
  const nameOf = new Map(holdersAmong(earlier.clients).map((client) => [serialOf(client), client.name]));
  const added = withdrawn.flatMap((serial) =>
    serial === undefined || known.some((each) => each.serial === serial)
      ? []
      : { serial, mayReturn: isRollback, client: isStandby ? undefined : nameOf.get(serial) },
  );
  return { clients: now, revoked: [...known, ...added].filter(({ serial }) => !valid.includes(serial)) };
}
