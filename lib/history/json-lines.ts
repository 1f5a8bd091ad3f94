import * as z from 'zod';
import { unseal, type SnapshotIdentity } from '../snapshots/file-format';
import { cutShort, damaged } from '../snapshots/format/errors';
import { UnreadableSnapshotError } from '../snapshots/source';
import type { Store } from '../snapshots/store';

/** What the change log's files and a revert's share: unpacked, each is a header and then lines, all in JSON. */

const LOG_FORMAT = 1;
const NEWLINE = 0x0a;

const Identification = z.object({ format: z.number(), clusterId: z.string() });

/** One such file, and the means to open it. */
export interface LogObject {
  readonly store: Store;
  readonly key: string;
  readonly clusterId: string;
  readonly identities: readonly SnapshotIdentity[];
}

export function lineOf(value: object): Buffer {
  return Buffer.from(`${JSON.stringify(value)}\n`);
}

export function headerLine(header: { readonly clusterId: string }): Buffer {
  return lineOf({ format: LOG_FORMAT, ...header });
}

/** A whole file. */
export async function* encodeLines(
  header: { readonly clusterId: string },
  lines: AsyncIterable<object> | Iterable<object>,
): AsyncGenerator<Buffer> {
  yield headerLine(header);
  for await (const line of lines) yield lineOf(line);
}

/** For a file that is small enough to hold. */
export async function readAllLines<Header, Line>(
  file: LogObject,
  schemas: Schemas<Header, Line>,
): Promise<{ header: Header; lines: Line[] }> {
  let header: Header | undefined;
  const lines: Line[] = [];
  for await (const line of readLines(file, { ...schemas, onHeader: (found) => (header = found) })) lines.push(line);
  if (header === undefined) throw unreadable(file, cutShort('it has no header'));
  return { header, lines };
}

interface Schemas<Header, Line> {
  readonly Header: z.ZodType<Header>;
  readonly Line: z.ZodType<Line>;
  readonly onHeader?: (header: Header) => void;
}

export async function* readLines<Header, Line>(file: LogObject, schemas: Schemas<Header, Line>): AsyncGenerator<Line> {
  for await (const lines of readRunsOfLines(file, schemas)) yield* lines;
}

/** The same as they arrive, which spares an await for each. */
export async function* readRunsOfLines<Header, Line>(
  file: LogObject,
  { Header, Line, onHeader }: Schemas<Header, Line>,
): AsyncGenerator<Line[]> {
  let hasHeader = false;
  try {
    for await (const texts of linesOf(unseal(await file.store.download(file.key), file.identities))) {
      const header = hasHeader ? undefined : texts.shift();
      if (header !== undefined) {
        const { format, clusterId } = parse(Identification, header);
        if (format > LOG_FORMAT) throw damaged(`it has format ${format}, which needs a later cdk-etcd`);
        if (clusterId !== file.clusterId) throw damaged(`it is of cluster ${clusterId}, and not ${file.clusterId}`);
        onHeader?.(parse(Header, header));
        hasHeader = true;
      }
      yield texts.map((text) => parse(Line, text));
    }
  } catch (error) {
    throw unreadable(file, error);
  }
}

export function unreadable({ store, key }: LogObject, cause: unknown): Error {
  return new UnreadableSnapshotError({ location: store.url(key) }, cause);
}

/** node:readline reads a thousand lines ahead, and one of these can be megabytes. */
async function* linesOf(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string[]> {
  let begun: Buffer[] = [];
  for await (const chunk of chunks) {
    const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    const lines: string[] = [];
    let start = 0;
    for (let end; (end = bytes.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      lines.push(
        begun.length > 0
          ? Buffer.concat([...begun, bytes.subarray(start, end)]).toString()
          : bytes.toString('utf8', start, end),
      );
      begun = [];
    }
    if (start < bytes.length) begun.push(bytes.subarray(start));
    yield lines;
  }
  if (begun.length > 0) throw cutShort('its last line is unfinished');
}

function parse<T>(schema: z.ZodType<T>, text: string): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    // A parser's message would quote the data.
    throw damaged('a line of it is not that of a change log');
  }
}
