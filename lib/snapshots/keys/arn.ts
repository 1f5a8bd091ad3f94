/** Undefined for a name, an id or an alias, which mean the client's own Region. */
export function regionOf(arn: string): string | undefined {
  return /^arn:[\w-]+:[\w-]+:([a-z0-9-]+):/.exec(arn)?.[1];
}

/** What a replica of the key or secret is called in another Region. */
export function inRegion(arn: string, region: string | undefined): string {
  return region ? arn.replace(/^(arn:[\w-]+:[\w-]+:)[a-z0-9-]+/, `$1${region}`) : arn;
}

export function isSameOrReplica(a: string, b: string): boolean {
  return inRegion(a, 'any') === inRegion(b, 'any');
}
