import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { revocationList, serialsIn } from '../../etcd/certificates/revocation-list';
import { revokedSerials, type Plan } from '../../model/agent/decide/situation';
import { ifExists, writeWholeFile } from '../../os/files';
import type { Host } from '../host';

/** The clients' certificates that this member refuses. etcd reads the file for each new connection, and without it refuses all. */
export class Revocations {
  readonly path: string;

  constructor(
    directory: string,
    private readonly host: Pick<Host, 'giveToEtcd'>,
  ) {
    this.path = join(directory, 'revoked.crl');
  }

  /** Undefined if there is no list, as on a cluster that has never had a named client. A standby has one for what it may inherit. */
  async read(): Promise<string[] | undefined> {
    const list = await ifExists(readFile(this.path));
    return list && serialsIn(list);
  }

  async isCurrent(plan: Plan): Promise<boolean> {
    const [held, wanted] = [await this.read(), revokedSerials(plan)];
    return held ? held.join() === wanted.join() : !(plan.spec.clients ?? plan.spec.standby) && wanted.length === 0;
  }

  async update(plan: Plan): Promise<void> {
    if (await this.isCurrent(plan)) return;
    const list = await revocationList(revokedSerials(plan));
    await writeWholeFile(this.path, [list], { prepare: (draft) => this.host.giveToEtcd(draft) });
  }
}
