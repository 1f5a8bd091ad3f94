import * as z from 'zod';
import type { Target } from '../grpc/connection';
import { secureGet } from './secure-get';

const Versions = z.object({ etcdserver: z.string(), etcdcluster: z.string(), storage: z.string().optional() });
export type Versions = z.infer<typeof Versions>;

const DEADLINE_MS = 2_000;

/** The versions of one member's binary, its cluster and, from 3.6, its files. Only etcd's HTTP side tells them. */
export async function readVersions(target: Target, deadlineMs = DEADLINE_MS): Promise<Versions> {
  return Versions.parse(JSON.parse(await secureGet(target, '/version', deadlineMs)));
}
