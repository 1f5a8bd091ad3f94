import { Duration, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { UpkeepConfig } from '../../model/upkeep/config';
import { invalid, secondsWithin } from '../common/validation';
import type { UpkeepOptions } from './upkeep-options';

const MOST_SET_ASIDE = 100;

export function upkeepConfig(cluster: Construct, options: UpkeepOptions = {}): UpkeepConfig {
  const { defragment = true, compare = true, compareEvery = Duration.hours(1), keepSetAside = 3 } = options;
  const isCount = !Token.isUnresolved(keepSetAside) && Number.isInteger(keepSetAside);
  if (!isCount || keepSetAside < 1 || keepSetAside > MOST_SET_ASIDE) {
    throw invalid(cluster, 'upkeep.keepSetAside', keepSetAside, `Give a whole number from 1 to ${MOST_SET_ASIDE}.`);
  }
  if (!compare && options.compareEvery) throw invalid(cluster, 'upkeep.compare', false, 'Leave compareEvery out.');
  const limits = { least: Duration.minutes(1), most: Duration.days(31) };
  return {
    ...(defragment && { defragmentRestSeconds: Duration.days(1).toSeconds() }),
    ...(compare && { compareEverySeconds: secondsWithin(cluster, 'upkeep.compareEvery', compareEvery, limits) }),
    keepSetAside,
    ...(options.replaceHungMachines !== false && { replacesHungMachines: true }),
  };
}

/** Undefined if compacting is left to clients, or to the user's own flags. */
export function historySeconds(
  cluster: Construct,
  { autoCompaction, history }: UpkeepOptions = {},
  extraFlags: Record<string, string>,
): number | undefined {
  const flag = Object.keys(extraFlags).find((name) => name.startsWith('auto-compaction-'));
  if (flag && (history ?? autoCompaction !== undefined)) {
    throw invalid(cluster, 'a key of extraFlags', flag, "Set either that, or upkeep's autoCompaction and history.");
  }
  if (autoCompaction === false && history) throw invalid(cluster, 'upkeep.autoCompaction', false, 'Leave history out.');
  if (flag || autoCompaction === false) return undefined;
  const limits = { least: Duration.minutes(1), most: Duration.days(365) };
  return secondsWithin(cluster, 'upkeep.history', history ?? Duration.hours(1), limits);
}
