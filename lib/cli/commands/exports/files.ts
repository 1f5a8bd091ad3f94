import { createReadStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { NO_EXPORTS, parseExportsFile, type ExportsFile } from '../../../model/exports/file';
import { LARGEST_TEMPLATE_BYTES } from '../../../model/exports/template';
import { textOf } from '../../input/text';

export async function readTemplateText(path: string): Promise<string> {
  // One byte past the limit is enough to refuse a file, or a pipe, of any size.
  const bytes = await buffer(createReadStream(path, { end: LARGEST_TEMPLATE_BYTES })).catch((cause: unknown) => {
    throw new Error(`Cannot read the template ${path}`, { cause });
  });
  if (bytes.length > LARGEST_TEMPLATE_BYTES) {
    throw new Error(`${path} is larger than 1 MB, which is the most that CloudFormation takes as a template.`);
  }
  return textOf(bytes, path);
}

export async function readExportsFile(path: string): Promise<ExportsFile> {
  const bytes = await readFile(path).catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== 'ENOENT') throw new Error(`Cannot read ${path}`, { cause });
  });
  return bytes ? parseExportsFile(bytes, path) : NO_EXPORTS;
}
