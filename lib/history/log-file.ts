import * as z from 'zod';
import type { Stamp } from '../model/history/revision-clock';
import { Access, Look } from '../model/history/roster';
import { NO_LEASE } from '../model/replication/migration';
import { bytesOf, type Change, type Revision } from '../replication/change-stream';
import { headerLine, lineOf, readRunsOfLines, type LogObject } from './json-lines';

const BATCH_BYTES = 2 * 2 ** 20;

export type LoggedRevision = Revision & Stamp;
export type Changes = AsyncIterable<readonly LoggedRevision[]>;

/** The changes to other keys are left out, and their revisions stay. */
export type KeyFilter = (key: Buffer) => boolean;

const LogHeader = z.object({
  clusterId: z.string(),
  /** In a segment: its shipper's last look at the roster, which shows if one is lost. */
  look: Look.optional(),
  /** In the changes that are handed to a member: the roster of the moment that they lead to. */
  roster: z.object({ access: Access, leases: z.array(z.tuple([z.string(), z.number()])) }).optional(),
});
export type LogHeader = z.infer<typeof LogHeader>;

const Line = z.object({
  revision: z.number(),
  time: z.string(),
  late: z.boolean().optional(),
  notBefore: z.string().optional(),
  /** One with no value is a deletion. */
  changes: z.array(
    z.object({
      key: z.string(),
      value: z.string().optional(),
      version: z.number().optional(),
      created: z.number().optional(),
      lease: z.string().optional(),
    }),
  ),
  leases: z.array(z.object({ id: z.string(), seconds: z.number().optional() })).optional(),
});
type Line = z.infer<typeof Line>;

/** JSON lines: a header, then one for each revision. */
export async function* encodeLog(
  header: LogHeader,
  batches: Changes | readonly (readonly LoggedRevision[])[],
): AsyncGenerator<Uint8Array> {
  yield headerLine(header);
  for await (const batch of batches) for (const revision of batch) yield lineOf(toLine(revision));
}

/** The revisions of one file, which may be too many to hold at once. */
export async function* readLogFile(
  file: LogObject,
  onHeader: (header: LogHeader) => void,
  wanted: KeyFilter = () => true,
): AsyncGenerator<LoggedRevision[]> {
  let batch: LoggedRevision[] = [];
  let bytes = 0;
  for await (const lines of readRunsOfLines(file, { Header: LogHeader, Line, onHeader })) {
    for (const revision of lines.map((line) => fromLine(line, wanted))) {
      batch.push(revision);
      bytes += bytesOf(revision);
    }
    if (bytes < BATCH_BYTES) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  yield batch;
}

function toLine({ revision, atMs, wasSeenLate, notBeforeMs, changes, leases }: LoggedRevision): Line {
  return {
    revision,
    time: new Date(atMs).toISOString(),
    late: wasSeenLate || undefined,
    notBefore: notBeforeMs === undefined ? undefined : new Date(notBeforeMs).toISOString(),
    changes: changes.map(({ isDelete, kv }) => ({
      key: kv.key.toString('base64'),
      ...(!isDelete && {
        value: kv.value.toString('base64'),
        version: Number(kv.version),
        created: Number(kv.createRevision),
        lease: kv.lease === NO_LEASE ? undefined : kv.lease,
      }),
    })),
    leases: leases.length > 0 ? leases.map(({ id, time }) => ({ id, seconds: time?.grantedSeconds })) : undefined,
  };
}

function fromLine({ revision, time, late, notBefore, changes, leases = [] }: Line, wanted: KeyFilter): LoggedRevision {
  return {
    revision,
    atMs: Date.parse(time),
    wasSeenLate: late,
    notBeforeMs: notBefore === undefined ? undefined : Date.parse(notBefore),
    changes: changes.flatMap(({ key: encoded, value, version = 0, created = 0, lease = NO_LEASE }): Change | [] => {
      const key = Buffer.from(encoded, 'base64');
      if (!wanted(key)) return [];
      const revisions = { version: String(version), createRevision: String(created), modRevision: String(revision) };
      return {
        isDelete: value === undefined,
        kv: { key, value: Buffer.from(value ?? '', 'base64'), ...revisions, lease },
      };
    }),
    leases: leases.map(({ id, seconds }) => ({ id, time: seconds ? { grantedSeconds: seconds } : undefined })),
  };
}
