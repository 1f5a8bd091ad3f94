import type { Release, DesiredCluster } from '../state/spec';
import { KNOWN_CHECKSUMS, OFFICIAL_DOWNLOADS, releaseUrl, restoreToolFor } from './releases';
import { planUpgrade, type Hop, type UpgradePlan, type UpgradeRefusal } from './upgrade-path';

/** The releases that a template names, and where the built-in ones are fetched. */
type Supply = Pick<DesiredCluster, 'version' | 'releases' | 'releaseSite'>;

function preferredBy({ releases }: Supply): string[] {
  return releases.map(({ version }) => version);
}

export function planFor(supply: Supply, running: string, allowDowngrade: boolean): UpgradePlan | UpgradeRefusal {
  return planUpgrade(running, supply.version, { preferred: preferredBy(supply), allowDowngrade });
}

/** What members need for these hops, and to restore a snapshot at the end of them. */
export function releasesFor(supply: Supply, hops: readonly Hop[]): Release[] {
  const tool = restoreToolFor(supply.version, { preferred: preferredBy(supply) }) ?? supply.version;
  const versions = new Set([supply.version, ...hops.map(({ version }) => version), tool]);
  const architectures = new Set(supply.releases.map(({ architecture }) => architecture));
  return [...versions].flatMap((version) =>
    [...architectures].flatMap((architecture) => {
      const named = supply.releases.find((each) => each.version === version && each.architecture === architecture);
      const sha256 = KNOWN_CHECKSUMS[version]?.[architecture];
      const url = releaseUrl(supply.releaseSite ?? OFFICIAL_DOWNLOADS, version, architecture);
      return named ?? (sha256 ? { version, architecture, sha256, url } : []);
    }),
  );
}

/** Earlier releases stay listed: the cluster may still run one, or be restored onto it. */
export function withEarlier(releases: readonly Release[], earlier: readonly Release[]): Release[] {
  const isSuperseded = (old: Release): boolean =>
    releases.some(({ version, architecture }) => version === old.version && architecture === old.architecture);
  return [...releases, ...earlier.filter((old) => !isSuperseded(old))];
}
