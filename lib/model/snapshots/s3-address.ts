/** The path has no slash at either end. */
export interface S3Address {
  readonly bucket: string;
  readonly path: string;
}

export function s3AddressOf(text: string): S3Address | undefined {
  const [, bucket, path = ''] = /^s3:\/\/([a-z0-9][\w.-]+)(?:\/+(.*?))?\/*$/is.exec(text.trim()) ?? [];
  return bucket ? { bucket, path } : undefined;
}

/** Whether an address names the object at `place`, or anything below it. */
export function isWithin(address: string, place: string): boolean {
  const [inner, outer] = [s3AddressOf(address), s3AddressOf(place)];
  if (!inner || inner.bucket !== outer?.bucket) return false;
  return outer.path === '' || `${inner.path}/`.startsWith(`${outer.path}/`);
}
