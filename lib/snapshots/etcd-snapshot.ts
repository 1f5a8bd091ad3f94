import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { EtcdClient } from '../etcd/client';
import { DigestCheck, type Checked } from './digest';
import type { Through } from './source';

/** Enough for the largest database over a slow link. A stream that falls silent is given up on much sooner. */
const DEADLINE_MS = 12 * 60 * 60_000;

/** Writes a running etcd's plain snapshot for the next step to read. It is not flushed, and a failure leaves a part. */
export async function saveEtcdSnapshot(
  etcd: EtcdClient,
  path: string,
  through: Through = (chunks) => chunks,
): Promise<Checked> {
  const check = new DigestCheck();
  const chunks = through(check.verify(etcd.snapshot(DEADLINE_MS)));
  await pipeline(chunks, createWriteStream(path, { mode: 0o600, highWaterMark: 4 * 2 ** 20 }));
  return check.result;
}
