import { decodeAccess } from '../../etcd/database/stored-auth';
import type { StandingBy } from '../../model/agent/jobs';
import { revokedByOthers } from '../../model/clients/auth-plan';
import { leasesAfter, type Leases } from '../../model/history/roster';
import type { Segment } from '../../model/history/segments';
import { digestOfAuth } from '../../model/standby/access-mirror';
import type { Staged } from '../../model/state/record';
import type { LeaseKeeper } from '../../replication/lease-keeper';
import { isUnreadable, type SegmentReader } from '../segment-reader';
import { currentAuth, mirrorAuth, type OwnEtcd } from './roster';

interface Parts extends OwnEtcd {
  readonly origin: Staged;
  /** This cluster's. */
  readonly owner: string;
  readonly reader: SegmentReader;
  readonly leases: LeaseKeeper;
  readonly signal: AbortSignal;
}

/** Gives a standby the users, roles and leases of its primary's rosters. */
export class RosterKeeper {
  /** Of the access that it has last put in force. */
  accessDigest?: string;
  inForce: Pick<StandingBy, 'revoked' | 'hasAuth'> = { revoked: [] };
  private readonly matched: { access?: string; leases?: string } = {};
  private lastRead?: { readonly key: string; readonly leases?: Leases };

  constructor(private readonly parts: Parts) {}

  /** Throws if the roster cannot be read, since the writes after it must not come without it. */
  async matchAccess(roster: Segment | undefined): Promise<void> {
    const { origin, owner, reader, signal } = this.parts;
    const version = `${roster?.clusterId} ${roster?.accessVersion}`;
    if (this.matched.access === version) return;
    const isStaged = version === `${origin.sourceClusterId} ${origin.accessVersion}`;
    const access = roster && !isStaged && (await reader.roster(roster)).at(-1)?.access;
    if (access) await mirrorAuth(this.parts, decodeAccess(access), signal);
    const auth = await currentAuth(this.parts, signal);
    this.accessDigest = digestOfAuth(auth);
    this.inForce = { revoked: revokedByOthers(auth, owner), hasAuth: auth.enabled };
    this.matched.access = version;
  }

  async matchLeases(roster: Segment | undefined): Promise<void> {
    if (!roster || this.matched.leases === roster.key) return;
    const leases = await this.leasesOf(roster);
    if (leases) await this.parts.leases.match(leases);
    this.matched.leases = roster.key;
  }

  /** The log gives a lease's time only once, and that may have been before the standby's revision. */
  async expectLeases(latest: Segment | undefined): Promise<void> {
    const leases = latest && (await this.leasesOf(latest));
    if (leases) this.parts.leases.expected = leases;
  }

  /** Undefined if it cannot be read. The next roster has every lease again, and so does a switchover's offer. */
  private async leasesOf(roster: Segment): Promise<Leases | undefined> {
    if (this.lastRead?.key !== roster.key) {
      const changes = await this.parts.reader.roster(roster).catch((error: unknown) => {
        if (!isUnreadable(error)) throw error;
      });
      this.lastRead = { key: roster.key, leases: changes ? leasesAfter(changes) : undefined };
    }
    return this.lastRead.leases;
  }
}
