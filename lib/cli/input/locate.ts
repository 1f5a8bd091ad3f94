import { existsSync } from 'node:fs';
import { InvalidArgumentError } from 'commander';
import { messageOf } from '../../model/errors';
import { parseAddress, placeAt, type Place } from '../../snapshots/location';
import { findCluster, type FoundCluster } from '../cluster/find';
import type { Context } from '../context';

export interface Located {
  readonly place: Place;
  /** Set for a stack: only its cluster's snapshots count. */
  readonly owner?: string;
  readonly cluster?: FoundCluster;
}

const STACK = /^([a-z][a-z0-9-]*(\/[a-z0-9-]+)*|arn:[\w-]+:cloudformation:.*)$/i;

/** For commander: an `s3://` address or a path. */
export function checkAddress(text: string): string {
  try {
    parseAddress(text);
    return text.trim();
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

/** For commander: the same, or a stack. */
export function checkAddressOrStack(text: string): string {
  return STACK.test(text.trim()) ? text.trim() : checkAddress(text);
}

/** A name such as `Prod/Main` is a stack, unless a file or directory here has that name. */
export async function locate(context: Context, text: string): Promise<Located> {
  if (!STACK.test(text) || existsSync(text)) {
    return { place: { ...(await placeAt(text, context.bucket)), tell: (note) => console.error(note) } };
  }
  const found = await findCluster(context, text).catch((cause: unknown) => {
    throw new Error(`'${text}' is no file or directory here, so it was taken for a stack`, { cause });
  });
  return locationOf(found);
}

export function locationOf(cluster: FoundCluster): Located {
  const { store, prefix, owner } = cluster.catalogue;
  return { place: { store, bucket: cluster.spec.snapshots.bucket, prefix }, owner, cluster };
}
