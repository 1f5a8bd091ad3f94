import { Access, versionOf } from '../model/history/roster';
import type { OfferedAccess } from '../model/state/record';
import { handOver, takeOver } from '../snapshots/transfer-key';

/** It holds the hashes of passwords, so it passes through the state bucket as only the members that need it can read it. */
export async function offerAccess(access: Access, recipients: readonly string[]): Promise<Required<OfferedAccess>> {
  return { version: versionOf(access), sealed: await handOver(JSON.stringify(access), recipients) };
}

export async function takeAccess(sealed: string, identity: string): Promise<Access> {
  return Access.parse(JSON.parse(new TextDecoder().decode(await takeOver(sealed, identity))));
}
