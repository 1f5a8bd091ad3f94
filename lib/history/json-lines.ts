import * as z from 'zod';
import { unseal, type SnapshotIdentity } from '../snapshots/file-format';
import { cutShort, damaged } from '../snapshots/format/errors';
import { UnreadableSnapshotError } from '../snapshots/source';
import type { Store } from '../snapshots/store';

/** What the change log's files share: unpacked, each is a header and then lines, all in JSON. */

const LOG_FORMAT = 1;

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

interface Schemas<Header, Line> {
  readonly Header: z.ZodType<Header>;
  readonly Line: z.ZodType<Line>;
  readonly onHeader?: (header: Header) => void;
}

export async function* readLines<Header, Line>(
  file: LogObject,
  { Header, Line, onHeader }: Schemas<Header, Line>,
): AsyncGenerator<Line> {
  let hasHeader = false;
  try {
    for await (const text of linesOf(unseal(await file.store.download(file.key), file.identities))) {
      if (hasHeader) {
        yield parse(Line, text);
        continue;
      }
      const { format, clusterId } = parse(Identification, text);
      if (format > LOG_FORMAT) throw damaged(`it has format ${format}, which needs a later cdk-etcd`);
      if (clusterId !== file.clusterId) throw damaged(`it is of cluster ${clusterId}, and not ${file.clusterId}`);
      onHeader?.(parse(Header, text));
      hasHeader = true;
    }
  } catch (error) {
    throw unreadable(file, error);
  }
}

export function unreadable({ store, key }: LogObject, cause: unknown): Error {
  return new UnreadableSnapshotError({ location: store.url(key) }, cause);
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

function parse<T>(schema: z.ZodType<T>, text: string): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    // A parser's message would quote the data.
    throw damaged('a line of it is not that of a change log');
  }
}
