import { Header } from 'tar/header';
import { Pax } from 'tar/pax';
import { printable } from '../../model/printable';
import { readExactly, streamExactly, type ArchiveEntry } from './archive-entry';
import type { ByteReader } from './byte-reader';
import { damaged, notASnapshot } from './errors';

// tar's own parser pushes, and passes over a damaged header. Here a header that is lost could hide a second database.

const BLOCK_BYTES = 512;
/** Of a long name, or of a file's extended attributes. */
const MAX_PREAMBLE_BYTES = 2 ** 20;
const FILE_TYPES = ['File', 'OldFile', 'ContiguousFile'];
/** Where GNU tar says that a sparse file's map goes on: in the header, and in each block of the map. */
const MAP_GOES_ON = { header: 482, block: 504 };
/** etcd allocates these ahead, so they have holes. */
const WAL_FILE = /\.(wal|tmp)$/;

/** What the entries before a file say of it. */
interface Preamble {
  path?: string;
  size?: number;
  isSparse?: boolean;
}

export async function* untar(reader: ByteReader): AsyncGenerator<ArchiveEntry> {
  let preamble: Preamble = {};
  for (let block; (block = await readExactly(reader, BLOCK_BYTES, 'tar')).some((byte) => byte !== 0);) {
    const { type, path = '', size: ownSize = 0 } = headerOf(block);
    let size = ownSize;
    if (type === 'ExtendedHeader' || type === 'NextFileHasLongPath') {
      if (size > MAX_PREAMBLE_BYTES) throw damaged('a tar header is too long');
      const text = (await readExactly(reader, size, 'tar')).toString();
      preamble = { ...preamble, ...(type === 'ExtendedHeader' ? fromPax(text) : { path: text.split('\0')[0] }) };
    } else {
      const name = preamble.path ?? path;
      const isSparse = preamble.isSparse === true || type === 'SparseFile';
      if (isSparse && !WAL_FILE.test(name)) {
        throw notASnapshot(`it is a tar that holds ${printable(Buffer.from(name))} as a sparse file. Unpack it first`);
      }
      if (type === 'SparseFile') await skipMap(reader, block);
      size = preamble.size ?? size;
      const content = streamExactly(reader, size, 'tar');
      if (isSparse || FILE_TYPES.includes(type)) yield { name, content };
      else for await (const chunk of content) void chunk;
      if (type !== 'NextFileHasLongLinkpath') preamble = {};
    }
    await readExactly(reader, (BLOCK_BYTES - (size % BLOCK_BYTES)) % BLOCK_BYTES, 'tar');
  }
  // The layers around the tar are checked only at their ends.
  for await (const chunk of reader.rest()) {
    if (chunk.some((byte) => byte !== 0)) throw damaged('more follows the end of its tar');
  }
}

function headerOf(block: Buffer): Header {
  try {
    const header = new Header(block);
    const { cksumValid, size = 0 } = header;
    if (cksumValid && Number.isSafeInteger(size) && size >= 0) return header;
  } catch {
    // A number that cannot be read is damage, as a wrong checksum is.
  }
  throw damaged('a tar header is invalid');
}

function fromPax(text: string): Preamble {
  const { path, size } = Pax.parse(text);
  const sparseName = /^\d+ GNU\.sparse\.name=(.*)$/m.exec(text)?.[1];
  return {
    path: sparseName ?? path?.toString(),
    size: Number.isSafeInteger(size) ? size : undefined,
    isSparse: /^\d+ GNU\.sparse\./m.test(text),
  };
}

async function skipMap(reader: ByteReader, header: Buffer): Promise<void> {
  let goesOn = header[MAP_GOES_ON.header];
  while (goesOn) goesOn = (await readExactly(reader, BLOCK_BYTES, 'tar'))[MAP_GOES_ON.block];
}
