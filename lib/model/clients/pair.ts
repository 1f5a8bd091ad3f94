// Each stack of a primary and its standby issues its own credentials, and with one CA either side accepts both.
import { DEFAULT_AUTHORITY } from '../certificates/defaults';
import { trustOf } from '../certificates/trust';
import type { ClusterView } from '../restore/rebuild';
import { followerIn } from '../standby/follower';
import { isInReserve } from '../standby/role';
import type { Spec } from '../state/spec';
import type { DeclaredClient, Revocation } from './config';

/** The primary has no user for a client of a standby's, which keeps that out only while auth is on. */
function isOpenToItsClients(view: ClusterView, spec: Pick<Spec, 'settings'>): boolean {
  const mayShareCa = trustOf(spec).signer !== DEFAULT_AUTHORITY;
  return isInReserve(view.record) && mayShareCa && !followerIn(view)?.report.hasAuth;
}

/** Set if a new client's certificate would have more rights on the primary than it is meant to have. */
export function whyNotIssuable(
  view: ClusterView,
  spec: Pick<Spec, 'settings'>,
  client: DeclaredClient,
): string | undefined {
  const needsAuth = client.rights === 'limited' || client.login === 'password';
  return needsAuth && isOpenToItsClients(view, spec)
    ? `The primary is not known to have auth on, so the client '${client.name}' would have every right there. Deploy it to the primary first.`
    : undefined;
}

/** Set if a standby is to revoke credentials that its primary would go on accepting. */
export function whyNotRevocable(
  view: ClusterView,
  earlier: Pick<Spec, 'settings' | 'revoked'>,
  revoked: readonly Revocation[] = [],
): string | undefined {
  const isNew = ({ serial }: Revocation): boolean => !earlier.revoked?.some((each) => each.serial === serial);
  // One that has been the primary has given its clients' users to the one that is now.
  const hasLentUsers = view.record.tenure !== undefined && isInReserve(view.record);
  return revoked.some(isNew) && (hasLentUsers || isOpenToItsClients(view, earlier))
    ? 'A standby cannot revoke a client, which the primary would go on letting in. Promote this cluster first.'
    : undefined;
}
