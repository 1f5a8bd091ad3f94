import { Database } from '../../etcd/database';
import { takeAccess } from '../../history/handed-access';
import type { AccessTerms } from '../../model/agent/decide/step';
import { messageOf } from '../../model/errors';
import { accessDifferences, versionOf, type Access } from '../../model/history/roster';
import type { OfferedAccess, Staged } from '../../model/state/record';
import type { Node } from '../node';

/** Undefined if this member's database cannot be read. */
export function accessOnDisk({ volume, log }: Pick<Node, 'volume' | 'log'>): Access | undefined {
  try {
    return Database.inDataDirectory(volume.dataDirectory).read().access;
  } catch (error) {
    log.ongoing('access', 'warn', `cannot read its users and roles: ${messageOf(error)}`, { remind: false });
    return undefined;
  }
}

/** Compares the staged data's access with the cluster's, as far as that is known, and replaces it if that is to be kept. */
export async function stageAccess(node: Node, { keeps, hasOwn, backedUp }: AccessTerms): Promise<Staged['access']> {
  const staged = Database.inDataDirectory(node.volume.stagedData);
  const backup = staged.read().access;
  const own = hasOwn ? accessOnDisk(node) : undefined;
  let present = own && { access: own, version: versionOf(own) };
  if (backedUp && backedUp.version > (present?.version ?? -1)) {
    present = { access: (await opened(node, backedUp)) ?? backup, version: backedUp.version };
  }
  const differences = present ? accessDifferences(backup, present.access) : [];
  if (!keeps) return { differences };
  if (present) await staged.replaceAccess(present.access);
  return { differences, keptFor: await node.transferKey.recipient(), version: present?.version };
}

/** For an access that a fenced member had, and that is later than the one that was staged. */
export async function keepAccess(node: Node, offered: OfferedAccess): Promise<void> {
  const { volume } = node;
  const [{ staged }, access] = await Promise.all([volume.staging(), opened(node, offered)]);
  if (!staged?.access || !access) throw new Error('nothing is staged to take it');
  await Database.inDataDirectory(volume.stagedData).replaceAccess(access);
  await volume.markStaged({ ...staged, access: { ...staged.access, version: offered.version } });
}

async function opened({ transferKey }: Node, { sealed }: OfferedAccess): Promise<Access | undefined> {
  return sealed === undefined ? undefined : takeAccess(sealed, await transferKey.identity());
}
