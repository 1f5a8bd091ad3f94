import { join } from 'node:path';
import { processTier } from '../sandbox';
import type { ProcessTier } from '../sandbox/tiers/process';
import type { Tier } from '../sandbox/tiers/tier';
import { ensureTools } from '../sandbox/tools';
import { bundleMember } from './member-bundle';
import type { Release } from './releases';

const CACHE = join(__dirname, '../../node_modules/.cache/cdk-etcd');

/** Images on which a member cannot start. */
export const BROKEN_IMAGES = { cannotMount: 'ami-0bad0000000000001', neverBoots: 'ami-0bad0000000000002' };

/** While this file exists, agents note their steps in it and die at each new one. It lies beside the machines. */
export function killListOf(tier: Tier): string {
  return (tier as ProcessTier).volumeDirectory('../kill-list');
}

/**
 * A process tier whose machines run an etcd member, given the identity that their user data would have written. One
 * whose user data downloads the agent of `release` runs that release's code, and any other runs today's.
 */
export async function memberTier(release?: Release): Promise<Tier> {
  const { node24 } = await ensureTools();
  const todays = join(CACHE, 'process-member.js');
  bundleMember(join(__dirname, '../..'), todays);

  return processTier({
    boot({ userData, imageId }) {
      const config = /'(\{"region".*\})'/.exec(userData)?.[1];
      if (!config || imageId === BROKEN_IMAGES.neverBoots) return undefined;
      const program = release && userData.includes(release.agentAsset) ? release.member : todays;
      const args = [program, config, String(imageId !== BROKEN_IMAGES.cannotMount)];
      return {
        command: node24,
        args,
        env: { NODE_COMPILE_CACHE: join(CACHE, 'compiled') },
      };
    },
  });
}
