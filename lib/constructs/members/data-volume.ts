import { SizeRoundingBehavior, Token, type Size } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { EtcdNodeGroupOptions } from '../cluster/etcd-cluster-props';
import { invalid } from '../common/validation';

const DEFAULT_GIB = 20;
/** gp3's limits. */
const MOST_GIB = 65_536;
const IOPS = { least: 3_000, most: 80_000, perGiB: 500 };
const THROUGHPUT = { least: 125, most: 2_000, perOperation: 0.25 };

export interface VolumeShape {
  readonly size: number;
  /** These two are left out unless they are given, since EBS counts every change against a daily limit. */
  readonly iops?: number;
  readonly throughput?: number;
}

export function volumeShape(group: Construct, options: EtcdNodeGroupOptions, quota: Size): VolumeShape {
  const size = volumeGiB(group, options.volumeSize, quota);
  const { volumeIops: iops, volumeThroughput: throughput } = options;
  const check = (prop: string, value: number | undefined, least: number, most: number, advice: string): void => {
    if (value === undefined || Token.isUnresolved(value)) return;
    if (Number.isInteger(value) && value >= least && value <= most) return;
    throw invalid(group, prop, value, `Give a whole number from ${least} to ${most}. ${advice}`);
  };
  const orAny = (value: number): number => (Token.isUnresolved(value) ? Infinity : value);
  const mostIops = Math.max(IOPS.least, Math.min(IOPS.most, orAny(size) * IOPS.perGiB));
  check('volumeIops', iops, IOPS.least, mostIops, `Each GiB of volumeSize allows ${IOPS.perGiB}, up to ${IOPS.most}.`);
  const mostThroughput = Math.floor(Math.min(THROUGHPUT.most, orAny(iops ?? IOPS.least) * THROUGHPUT.perOperation));
  const advice = `It is in MiB a second, and every 4 of volumeIops allow one, up to ${THROUGHPUT.most}.`;
  check('volumeThroughput', throughput, THROUGHPUT.least, mostThroughput, advice);
  return { size, iops, throughput };
}

/** Room for the database, a copy while it is defragmented or received, one set aside, and the log and programs. */
function volumeGiB(group: Construct, size: Size | undefined, quota: Size): number {
  const quotaGiB = quota.toGibibytes({ rounding: SizeRoundingBehavior.NONE });
  const needed = Math.ceil(3 * quotaGiB + 2);
  const given = size?.toGibibytes({ rounding: SizeRoundingBehavior.NONE }) ?? Math.max(needed, DEFAULT_GIB);
  if (Token.isUnresolved(given)) return given;
  const refuse = (fix: string): Error => invalid(group, 'volumeSize', `${given} GiB`, fix);
  if (given < needed) throw refuse(`A quota of ${quotaGiB} GiB needs ${needed} GiB. Raise volumeSize or lower quota.`);
  if (given > MOST_GIB) throw refuse(`A gp3 volume holds at most ${MOST_GIB} GiB.`);
  if (!Number.isInteger(given)) throw refuse(`Give whole gibibytes, such as Size.gibibytes(${Math.ceil(given)}).`);
  return given;
}
