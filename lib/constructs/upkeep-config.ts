import type { Construct } from 'constructs';
import type { UpkeepConfig } from '../model/upkeep/config';
import type { UpkeepOptions } from './upkeep-options';

export function upkeepConfig(cluster: Construct, options: UpkeepOptions = {}): UpkeepConfig {
  return { ...options };
}
