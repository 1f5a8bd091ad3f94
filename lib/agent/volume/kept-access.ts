import { Database } from '../../etcd/database';
import { offerAccess, takeAccess } from '../../history/handed-access';
import type { AccessTerms } from '../../model/agent/decide/step';
import { messageOf } from '../../model/errors';
import { accessDifferences, isLaterAccess, versionOf, type Access } from '../../model/history/roster';
import type { OfferedAccess, Staged } from '../../model/state/record';
import type { Log } from '../log';
import type { DataVolume } from './data-volume';
import type { TransferKey } from './transfer-key';

/** The users and roles in this member's data, and in what it has staged. */
export class KeptAccess {
  constructor(
    private readonly volume: DataVolume,
    private readonly transferKey: TransferKey,
    private readonly log: Log,
  ) {}

  /** Undefined if this member's database cannot be read. */
  onDisk(): Access | undefined {
    try {
      return Database.inDataDirectory(this.volume.dataDirectory).read().access;
    } catch (error) {
      this.log.ongoing('access', 'warn', `cannot read its users and roles: ${messageOf(error)}`, { remind: false });
      return undefined;
    }
  }

  async offer(recipients: readonly string[]): Promise<OfferedAccess | undefined> {
    const access = this.onDisk();
    return access && offerAccess(access, recipients);
  }

  /** Compares the staged data's access with the cluster's, as far as that is known, and replaces it if that is to be kept. */
  async stage({ keeps, hasOwn, backedUp }: AccessTerms): Promise<Staged['access']> {
    const staged = Database.inDataDirectory(this.volume.stagedData);
    const backup = staged.read().access;
    const own = hasOwn ? this.onDisk() : undefined;
    let present = own && { access: own, version: versionOf(own) };
    if (isLaterAccess(backedUp, present)) {
      present = { access: (await this.opened(backedUp)) ?? backup, version: backedUp.version };
    }
    const differences = present ? accessDifferences(backup, present.access) : [];
    if (!keeps) return { differences };
    if (present) await staged.replaceAccess(present.access);
    return { differences, keptFor: await this.transferKey.recipient(), version: present?.version };
  }

  /** For an access that a fenced member had, and that is later than the one that was staged. */
  async keep(offered: OfferedAccess): Promise<void> {
    const { volume } = this;
    const [{ staged }, access] = await Promise.all([volume.staging(), this.opened(offered)]);
    if (!staged?.access || !access) throw new Error('nothing is staged to take it');
    await Database.inDataDirectory(volume.stagedData).replaceAccess(access);
    await volume.markStaged({ ...staged, access: { ...staged.access, version: offered.version } });
  }

  private async opened({ sealed }: OfferedAccess): Promise<Access | undefined> {
    return sealed === undefined ? undefined : takeAccess(sealed, await this.transferKey.identity());
  }
}
