import { isSupported, minorOf, patchOf } from './version';

export const ARCHITECTURES = ['amd64', 'arm64'] as const;
export type Architecture = (typeof ARCHITECTURES)[number];

export const OFFICIAL_DOWNLOADS = 'https://github.com/etcd-io/etcd/releases/download';

/** SHA-256 of the official Linux archives. */
export const KNOWN_CHECKSUMS: Readonly<Record<string, Readonly<Record<Architecture, string>>>> = {
  '3.7.1': {
    amd64: 'e8cd3fa8064c98137c5dbd78b76f969417ace84efb83c481041d7a52ffdd8fb9',
    arm64: 'd7e25e08f694b6ed7792fc7b7a891fe2c3f3d3dccfe2f3bfdb1547b0eb75b6da',
  },
  '3.7.0': {
    amd64: 'b05cb07f5686dab8f9cdab89986b44f0dd24aaf5c627176aff325e21fa56f9f0',
    arm64: 'e61a0954fe6a3003ee20f45e773e12e15c58323ea485deb8a55d065170cdafe8',
  },
  '3.6.14': {
    amd64: 'ffe840ff9295808e88cce2794a18a5ac87f12a5203c8314d0bf6aa119b41bac5',
    arm64: 'fa1b80565ee6fc2df1ae6f57a508b221f3ecc7d591c317c581cd8281b0842b3e',
  },
  '3.6.13': {
    amd64: 'b4928654aed84d90952620c7144555e4186d795e1e7414e65fe0cf6265fd0465',
    arm64: '5ab53ff70301fa9d782fa4b59fdfc1fae49ffdf427a0afb3cd313a93449800fc',
  },
  '3.5.33': {
    amd64: '5025b5b24d81a9616b6e284ccd439b9a3df055ef8fdcdc142af3ec8f6a3b3c95',
    arm64: '0764c5c0acef155f4bfa0487791cc5776adef66315bf16ec0653883bfd463a90',
  },
  '3.5.32': {
    amd64: '83532f9290ee89106c4c9d0467220f65623c1faadaab800d727f7beccce4d7dd',
    arm64: '89f3ec49bc026c77ab5862c34f0623f09b48ec75e659082c92829669c6e36b3c',
  },
  '3.5.21': {
    amd64: 'adddda4b06718e68671ffabff2f8cee48488ba61ad82900e639d108f2148501c',
    arm64: '95bf6918623a097c0385b96f139d90248614485e781ec9bee4768dbb6c79c53f',
  },
  '3.4.24': {
    amd64: '8b2b35772704e67f956e6bac0fbb739d974155cd19602a00af9dc757a3a8f83d',
    arm64: '9e902a47655370badbdd87c7661444bc7f12c105999ac6971e2f56b1e2d3dd16',
  },
};

/** Where the official site, or a mirror laid out like it, keeps an archive. */
export function releaseUrl(site: string, version: string, architecture: Architecture): string {
  return `${site}/v${version}/${archiveName(version, architecture)}`;
}

function archiveName(version: string, architecture: Architecture): string {
  return `etcd-v${version}-linux-${architecture}.tar.gz`;
}

/** The checksums of a release's Linux archives, as far as the text of its SHA256SUMS has them. */
export function checksumsIn(text: string, version: string): Partial<Record<Architecture, string>> {
  const sums = new Map([...text.matchAll(/^\s*([0-9a-f]{64}) [ *](\S+)/gim)].map(([, sum, name]) => [name, sum]));
  const of = (architecture: Architecture): string | undefined =>
    sums.get(archiveName(version, architecture))?.toLowerCase();
  return { amd64: of('amd64'), arm64: of('arm64') };
}

/** The releases that a choice is made from. */
export interface ReleaseChoice {
  /** The versions that can be fetched. By default, those with a built-in checksum. */
  readonly available?: readonly string[];
  /** The versions that the user supplied. One that qualifies is chosen over any other. */
  readonly preferred?: readonly string[];
}

/** The newest supported release of a minor that qualifies. */
export function chooseRelease(
  minor: number,
  qualifies: (version: string) => boolean,
  { available = Object.keys(KNOWN_CHECKSUMS), preferred = [] }: ReleaseChoice,
): string | undefined {
  const newest = (versions: readonly string[]): string | undefined =>
    versions
      .filter((version) => minorOf(version) === minor && isSupported(version) && qualifies(version))
      .sort((a, b) => patchOf(b) - patchOf(a))[0];
  return newest(preferred) ?? newest(available);
}

/** Whether a release's offline tool has `snapshot restore --bump-revision`. */
export function canBumpRevision(version: string): boolean {
  const [minor, patch] = [minorOf(version), patchOf(version)];
  return minor >= 6 || (minor === 5 && patch >= 10) || (minor === 4 && patch >= 27);
}

/**
 * The release whose offline tool restores a snapshot, with a revision bump, for servers that run `running`: itself,
 * another of its minor, or one of the next. 3.5's tool serves every older minor.
 */
export function restoreToolFor(running: string, choice: ReleaseChoice = {}): string | undefined {
  if (canBumpRevision(running)) return running;
  const minor = minorOf(running);
  return (
    chooseRelease(minor, canBumpRevision, choice) ?? chooseRelease(Math.max(minor + 1, 5), canBumpRevision, choice)
  );
}
