import { accessSync, constants } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import type { Command } from 'commander';
import { programEnvironment } from '../../../etcd/programs/environment';
import { OfflineTool } from '../../../etcd/programs/offline';
import { checkLog, type CheckedLog } from '../../../history/check-log';
import type { Changes } from '../../../history/log-file';
import { proveRestorable, type Proof, type ProofTools } from '../../../history/verify';
import { run } from '../../../os/run';
import type { SnapshotIdentity } from '../../../snapshots/file-format';
import {
  checkSnapshot,
  saveSnapshotFile,
  snapshotAt,
  UnreadableSnapshotError,
  type Read,
  type SnapshotSource,
} from '../../../snapshots/source';
import { untilAborted } from '../../../snapshots/until-aborted';
import { Context } from '../../context';
import { interruptible } from '../../input/interrupt';
import { readIdentities, withIdentityOptions, type IdentityOptions } from '../../input/key-options';
import { locate } from '../../input/locate';
import { size } from '../../output/format';
import { snapshotArgument, sourceFields, watched } from './fetch';

type Programs = Pick<ProofTools, 'etcd' | 'tool'>;

type Found = Read & Partial<Proof> & { readonly log?: CheckedLog };

const VERSION_TIMEOUT_MS = 30_000;
const NEEDED = 'etcd, with etcdutl or (before 3.5) etcdctl';

export function verifyCommand(): Command {
  return withIdentityOptions(snapshotArgument('verify'))
    .description('check a snapshot and its change log, and with etcd at hand, restore and replay them')
    .option('--etcd-dir <directory>', `where to find ${NEEDED}, if not on the PATH`)
    .action(async (text: string, options: IdentityOptions & { etcdDir?: string }, command: Command) => {
      const { etcdDir } = options;
      const programs = await findPrograms(
        etcdDir === undefined ? (process.env.PATH ?? '').split(delimiter) : [etcdDir],
      );
      if (etcdDir !== undefined && !programs) command.error(`error: --etcd-dir ${etcdDir} does not hold ${NEEDED}.`);
      const context = new Context(command);
      const identities = await readIdentities(context, options);
      const { place, owner } = await locate(context, text);
      const source = await snapshotAt(place, owner);
      const { log, ...found } = await interruptible(async (signal): Promise<Found> => {
        const log =
          source.manifest && (await checkLog(place, source.manifest, identities, { mayLackKeys: true, signal }));
        if (programs) return { ...(await restoreAndRead(source, log?.changes, identities, programs, signal)), log };
        const checked = await checkSnapshot(source, identities, watched(source, signal));
        if (log) for await (const batch of untilAborted(log.changes, signal)) void batch;
        return { ...checked, log };
      });
      const ofLog = log?.segments ? { revision: log.revision, segments: log.segments, unopened: log.unopened } : null;
      const result = { ...sourceFields(source), keys: null, ...found, restored: programs !== undefined, log: ofLog };
      context.print(result, () => verdict(source, { ...found, log }, programs));
    });
}

function verdict(
  { location }: SnapshotSource,
  { bytes, keys, revision, log, notes }: Found,
  programs?: Programs,
): string {
  const done = programs ? 'replayed' : 'read';
  return [
    `${location} ${notes ? 'has a sound structure' : 'is whole'} (${size(bytes)}).`,
    programs
      ? `${programs.etcd} restored it and read ${keys} keys at revision ${revision}.`
      : `Only its ${notes ? 'structure' : 'digest'} was checked. To restore and read it, put ${NEEDED}, on the PATH or give --etcd-dir.`,
    ...(log?.segments ? [`The change log has no hole, and was ${done} up to revision ${log.revision}.`] : []),
    ...(log?.unopened ? [`None of the keys opens ${log.unopened} of its segments, so those were not read.`] : []),
  ].join('\n');
}

async function restoreAndRead(
  source: SnapshotSource,
  changes: Changes | undefined,
  identities: readonly SnapshotIdentity[],
  programs: Programs,
  signal: AbortSignal,
): Promise<Read & Proof> {
  const workDirectory = await mkdtemp(join(tmpdir(), 'cdk-etcd-'));
  try {
    const file = join(workDirectory, 'snapshot.db');
    const checked = await saveSnapshotFile(source, identities, file, watched(source, signal));
    const proof = await proveRestorable(file, { ...programs, workDirectory, signal }, changes).catch(
      (cause: unknown) => {
        if (cause instanceof UnreadableSnapshotError) throw cause;
        const passed = checked.notes ? 'a sound structure' : 'a good digest';
        throw new Error(`${source.location} has ${passed}, but ${programs.etcd} cannot restore it`, { cause });
      },
    );
    const promised = source.manifest?.revision ?? 0;
    if (proof.revision >= promised) return { ...checked, ...proof };
    throw new Error(`${source.location} restores to revision ${proof.revision}, and its manifest says ${promised}.`);
  } finally {
    await rm(workDirectory, { recursive: true, force: true });
  }
}

/** The tool beside etcd comes first, since it is of the same version. */
async function findPrograms(directories: readonly string[]): Promise<Programs | undefined> {
  const find = (name: string, where: readonly string[]): string | undefined =>
    where.map((directory) => resolve(directory, name)).find(isExecutable);
  const everywhere = directories.filter(Boolean);
  const etcd = find('etcd', everywhere);
  if (!etcd) return undefined;
  for (const where of [[join(etcd, '..')], everywhere]) {
    const [etcdutl, etcdctl] = [find('etcdutl', where), find('etcdctl', where)];
    const tool = etcdutl ?? (etcdctl && (await canRestore(etcdctl)) ? etcdctl : undefined);
    if (tool) return { etcd, tool: new OfflineTool(tool) };
  }
  return undefined;
}

/** etcdctl lost that command in 3.6. */
async function canRestore(etcdctl: string): Promise<boolean> {
  const { stdout } = await run([etcdctl, 'version'], { env: programEnvironment(), timeoutMs: VERSION_TIMEOUT_MS });
  return /^etcdctl version: 3\.[0-5]\./.test(stdout);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
