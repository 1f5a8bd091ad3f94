import type { Duration } from 'aws-cdk-lib';

/** How the members look after the database. */
export interface UpkeepOptions {
  /**
   * Whether revisions older than `history` are compacted away. Without it, the database grows until a client
   * compacts it, or until it is full.
   *
   * @default - true, unless `extraFlags` sets etcd's own auto-compaction flags
   */
  readonly autoCompaction?: boolean;

  /**
   * How long old revisions stay readable, from 1 minute to 365 days. Changing it restarts the members one at a time.
   *
   * @default Duration.hours(1)
   */
  readonly history?: Duration;

  /**
   * Whether members give free space back, one at a time, when that pays. A member answers no calls meanwhile.
   *
   * @default true
   */
  readonly defragment?: boolean;

  /**
   * Whether the members' data is compared. One that differs from a majority is taken out, and joins anew.
   *
   * @default true
   */
  readonly compare?: boolean;

  /**
   * The time between comparisons, from 1 minute to 31 days. Each reads the whole database on every member.
   *
   * @default Duration.hours(1)
   */
  readonly compareEvery?: Duration;

  /**
   * How many earlier data directories each member keeps, from 1 to 100. A restore or a repair sets one aside.
   *
   * @default 3
   */
  readonly keepSetAside?: number;

  /**
   * Whether the other members terminate a machine whose etcd and agent have both been silent for five minutes, so that
   * it is replaced. They do so only while they have quorum without it. It gives them `ec2:TerminateInstances` on
   * this cluster's machines.
   *
   * @default true
   */
  readonly replaceHungMachines?: boolean;
}
