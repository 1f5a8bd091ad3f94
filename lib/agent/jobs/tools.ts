import { once } from 'node:events';
import { Bucket } from '../../aws/bucket';
import type { UploadOptions } from '../../aws/transfer';
import type { EtcdClient } from '../../etcd/client';
import type { EtcdMember } from '../../model/agent/decide/observation';
import type { JobTypes } from '../../model/agent/jobs';
import type { EncryptionConfig } from '../../model/snapshots/config';
import type { BackupPlace } from '../../model/standby/config';
import type { Spec } from '../../model/state/spec';
import { Catalogue } from '../../snapshots/catalogue';
import { Handovers } from '../../snapshots/handovers';
import type { Recipients } from '../../snapshots/keyring';
import { unlessAborted } from '../../snapshots/until-aborted';
import type { Node } from '../node';
import type { JobTools } from '../supervisor';

export type Terms<Kind extends keyof JobTypes> = JobTypes[Kind]['terms'];
export type Tools<Kind extends keyof JobTypes> = JobTools<JobTypes[Kind]>;
export type Result<Kind extends keyof JobTypes> = Promise<JobTypes[Kind]['result']>;

/** Tells what a long step is at. */
export type Say = (phase: string, done?: number, total?: number) => void;

const KEYS_LAST_MS = 10 * 60_000;

export function catalogueOf(node: Node, { snapshots: { bucket, prefix } }: Spec): Catalogue {
  return new Catalogue(new AnnouncingBucket(node, bucket), prefix, node.self.stateBucket);
}

/** Whoever's they are. */
export function catalogueAt(node: Node, place: BackupPlace): Catalogue {
  return new Catalogue(node.bucketAt(place), place.prefix);
}

export function handoversAt(node: Node, place: BackupPlace, primary: string): Handovers {
  return new Handovers(node.bucketAt(place), place.prefix, primary);
}

class AnnouncingBucket extends Bucket {
  constructor(
    private readonly node: Node,
    name: string,
  ) {
    super(node.s3, name);
  }

  override async create(key: string, value: object): Promise<boolean> {
    const isNew = await super.create(key, value);
    if (isNew) this.node.backups.emit('added', key);
    return isNew;
  }

  override async upload(key: string, body: AsyncIterable<Uint8Array>, options?: UploadOptions): Promise<void> {
    await super.upload(key, body, options);
    this.node.backups.emit('added', key);
  }
}

/** Looking a key up for each segment would cost a call, and never looking again would miss a rotated secret. */
export function lastingRecipients({ keyring }: Node, keys: readonly EncryptionConfig[]): () => Promise<Recipients> {
  let held: (Recipients & { untilMs: number }) | undefined;
  return async () => {
    if (!held || performance.now() > held.untilMs) {
      held = { ...(await keyring.recipients(keys)), untilMs: performance.now() + KEYS_LAST_MS };
    }
    return held;
  };
}

export async function stopped(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}

/** Closes what the work uses, as soon as it ends or is stopped. */
export async function using<Resource extends { close(): void }, T>(
  resource: Resource,
  signal: AbortSignal,
  work: (resource: Resource) => Promise<T>,
): Promise<T> {
  const close = (): void => resource.close();
  signal.addEventListener('abort', close);
  try {
    signal.throwIfAborted();
    return await work(resource);
  } finally {
    signal.removeEventListener('abort', close);
    close();
  }
}

/** A connection of its own to this member's etcd: the loop closes one that stops answering. */
export function withOwnEtcd<T>(
  { etcd, self }: Node,
  signal: AbortSignal,
  work: (client: EtcdClient) => Promise<T>,
): Promise<T> {
  return using(etcd.connect(self.address), signal, (client) => unlessAborted(work(client), signal));
}

/** The same for several members, by their ids. */
export function withClients<T>(
  { etcd }: Node,
  members: readonly EtcdMember[],
  signal: AbortSignal,
  work: (clients: ReadonlyMap<string, EtcdClient>) => Promise<T>,
): Promise<T> {
  const clients = new Map(members.map(({ id, address }) => [id, etcd.connect(address)]));
  return using({ close: () => clients.forEach((client) => client.close()) }, signal, () =>
    unlessAborted(work(clients), signal),
  );
}
