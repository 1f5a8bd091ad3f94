import { minorOf } from './version';

/** What one member says at `/version`. */
interface Told {
  readonly etcdcluster: string;
  readonly storage?: string;
}

/** An earlier try has enabled the downgrade. etcd then calls the same target invalid. */
export function isLoweredTo(minor: number, members: readonly Told[]): boolean {
  return members.some(({ etcdcluster }) => minorOf(etcdcluster) === minor);
}

/** Only once every member has rewritten its files for the older minor may one start on it. */
export function isStoredAs(minor: number, members: readonly Told[]): boolean {
  return members.every(({ storage }) => storage !== undefined && minorOf(storage) === minor);
}
