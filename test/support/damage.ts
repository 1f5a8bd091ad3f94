import { closeSync, openSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';

/** Overwrites text in a running etcd's database, as a failing disk would. etcd maps the file, and has no checksum of its pages. */
export function damage(dataDirectory: string, from: string, to: string): boolean {
  const path = join(dataDirectory, 'member/snap/db');
  const [bytes, file] = [readFileSync(path), openSync(path, 'r+')];
  for (let at = bytes.indexOf(from); at >= 0; at = bytes.indexOf(from, at + 1)) writeSync(file, to, at);
  closeSync(file);
  return bytes.includes(from);
}
