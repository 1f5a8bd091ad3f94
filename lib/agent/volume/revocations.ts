import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { revocationList, serialsIn } from '../../etcd/certificates/revocation-list';
import type { Spec } from '../../model/state/spec';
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

  /** Undefined if there is no list, as on a cluster that has never had a named client. */
  async read(): Promise<string[] | undefined> {
    const list = await ifExists(readFile(this.path));
    return list && serialsIn(list);
  }

  async isCurrent({ clients, revoked = [] }: Spec): Promise<boolean> {
    const held = await this.read();
    return held ? held.join() === revoked.map(({ serial }) => serial).join() : clients === undefined;
  }

  async update(spec: Spec): Promise<void> {
    if (await this.isCurrent(spec)) return;
    const list = await revocationList(spec.revoked?.map(({ serial }) => serial) ?? []);
    await writeWholeFile(this.path, [list], { prepare: (draft) => this.host.giveToEtcd(draft) });
  }
}
