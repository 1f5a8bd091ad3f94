import * as z from 'zod';
import { NO_LEASE } from '../model/replication/migration';
import type { Stamp } from '../model/history/revision-clock';
import { cutShort, damaged } from '../snapshots/format/errors';
import type { Change, Revision } from '../replication/change-stream';

export const LOG_FORMAT = 1;

export type LoggedRevision = Revision & Stamp;

const Header = z.object({ format: z.number(), clusterId: z.string() });

const Line = z.object({
  revision: z.number(),
  time: z.string(),
  late: z.boolean().optional(),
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
  clusterId: string,
  batches: AsyncIterable<readonly LoggedRevision[]> | Iterable<readonly LoggedRevision[]>,
): AsyncGenerator<Uint8Array> {
  const lineOf = (value: object): Buffer => Buffer.from(`${JSON.stringify(value)}\n`);
  yield lineOf({ format: LOG_FORMAT, clusterId });
  for await (const batch of batches) for (const revision of batch) yield lineOf(toLine(revision));
}

export async function* decodeLog(clusterId: string, plain: AsyncIterable<Uint8Array>): AsyncGenerator<LoggedRevision> {
  let header: z.infer<typeof Header> | undefined;
  for await (const text of linesOf(plain)) {
    if (header) yield fromLine(parse(Line, text));
    else header = checked(parse(Header, text), clusterId);
  }
}

/** node:readline reads a thousand lines ahead, and one of these can be megabytes. */
async function* linesOf(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let begun = '';
  for await (const chunk of chunks) {
    const [first = '', ...more] = decoder.decode(chunk, { stream: true }).split('\n');
    const lines = [begun + first, ...more];
    begun = lines.pop() ?? '';
    yield* lines;
  }
  if (begun) throw cutShort('its last line is unfinished');
}

function checked(header: z.infer<typeof Header>, clusterId: string): z.infer<typeof Header> {
  if (header.format > LOG_FORMAT) throw damaged(`it has format ${header.format}, which needs a later cdk-etcd`);
  if (header.clusterId !== clusterId) throw damaged(`it is of cluster ${header.clusterId}, and not ${clusterId}`);
  return header;
}

function parse<T>(schema: z.ZodType<T>, text: string): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    // A parser's message would quote the data.
    throw damaged('a line of it is not that of a change log');
  }
}

function toLine({ revision, atMs, wasSeenLate, changes, leases }: LoggedRevision): Line {
  return {
    revision,
    time: new Date(atMs).toISOString(),
    late: wasSeenLate || undefined,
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

function fromLine({ revision, time, late, changes, leases = [] }: Line): LoggedRevision {
  return {
    revision,
    atMs: Date.parse(time),
    wasSeenLate: late,
    changes: changes.map(({ key, value, version = 0, created = 0, lease = NO_LEASE }): Change => ({
      isDelete: value === undefined,
      kv: {
        key: Buffer.from(key, 'base64'),
        value: Buffer.from(value ?? '', 'base64'),
        version: String(version),
        createRevision: String(created),
        modRevision: String(revision),
        lease,
      },
    })),
    leases: leases.map(({ id, seconds }) => ({ id, time: seconds ? { grantedSeconds: seconds } : undefined })),
  };
}
