import { stat } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Bucket } from '../aws/bucket';
import { s3AddressOf } from '../model/snapshots/s3-address';
import { Directory } from './directory';
import type { Store } from './store';
import { ifExists } from '../os/files';

export type BucketOf = (name: string) => Bucket;

/** A prefix in a store, and perhaps one object directly below it. */
export interface Place {
  readonly store: Store;
  readonly prefix: string;
  readonly bucket?: string;
  readonly key?: string;
  /** Hears what the user must know of a snapshot that was read from here. */
  readonly tell?: (note: string) => void;
}

export class BadAddressError extends Error {}

/** A bucket and a path with no slash at either end, or a path on this machine. */
export function parseAddress(typed: string): { bucket?: string; path: string } {
  const text = typed.trim();
  const inS3 = s3AddressOf(text);
  if (inS3) return inS3;
  if (text.startsWith('file:///')) return { path: fileURLToPath(text) };
  // Otherwise `s3:/bucket` would quietly become a directory named `s3:`.
  if (text === '' || /^(s3:|s3\/\/|arn:|[a-z][a-z0-9+]+:\/)/i.test(text)) {
    throw new BadAddressError(`'${text}' is neither s3://bucket/path nor a path on this machine.`);
  }
  return { path: resolve(text) };
}

/** LOCATION: `s3://bucket/prefix` or a directory, which need not exist yet. */
export function locationAt(text: string, bucketOf: BucketOf): Place {
  const { bucket, path } = parseAddress(text);
  if (bucket === undefined) return { store: new Directory(path), prefix: '' };
  return { store: bucketOf(bucket), bucket, prefix: path && `${path}/` };
}

/** A location, or one object or file. */
export async function placeAt(text: string, bucketOf: BucketOf): Promise<Place> {
  const { bucket, path } = parseAddress(text);
  if (bucket === undefined) {
    const found = await ifExists(stat(path));
    if (!found) throw new Error(`There is no file or directory ${path}.`);
    if (!found.isDirectory()) return { store: new Directory(dirname(path)), prefix: '', key: basename(path) };
    return locationAt(text, bucketOf);
  }
  const store = bucketOf(bucket);
  // A role that may read only below the prefix is refused this look. If it is an object after all, nothing is listed.
  let refusal: Error | undefined;
  const mayBeObject = path !== '' && !text.trim().endsWith('/');
  if (mayBeObject && (await store.has(path).catch((error: Error) => void (refusal = error)))) {
    return { store, bucket, prefix: path.slice(0, path.lastIndexOf('/') + 1), key: path };
  }
  const location = locationAt(text, bucketOf);
  if (refusal && (await store.keys(location.prefix)).length === 0) {
    throw new Error(`Cannot read ${store.url(path)}`, { cause: refusal });
  }
  return location;
}
