import { Token } from 'aws-cdk-lib';
import { KNOWN_CHECKSUMS, OFFICIAL_DOWNLOADS, releaseUrl, type Architecture } from '../../model/upgrades/releases';
import { supportedVersion } from '../../model/upgrades/version';
import { invalid } from '../common/validation';

/** Where an etcd release comes from. */
export interface EtcdVersionOptions {
  /**
   * The SHA-256 of the x86-64 archive, from the release's SHA256SUMS.
   *
   * @default - known for current releases, and needed for any other
   */
  readonly sha256?: string;

  /**
   * The SHA-256 of the arm64 archive, for Graviton machines.
   *
   * @default - known for current releases, and needed for any other
   */
  readonly sha256Arm64?: string;

  /**
   * A site laid out like the official one: `<mirror>/v3.6.14/etcd-v3.6.14-linux-amd64.tar.gz`.
   *
   * @default - etcd's releases on GitHub
   */
  readonly mirror?: string;
}

const WHERE = 'EtcdVersion.of';
const CHECKSUM_OPTIONS = { amd64: 'sha256', arm64: 'sha256Arm64' } as const;

/** An exact release of etcd. */
export class EtcdVersion {
  /** etcd 3.7.1. */
  public static readonly V3_7_1 = EtcdVersion.of('3.7.1');
  /** etcd 3.7.0. */
  public static readonly V3_7_0 = EtcdVersion.of('3.7.0');
  /** etcd 3.6.14. */
  public static readonly V3_6_14 = EtcdVersion.of('3.6.14');
  /** etcd 3.6.13. */
  public static readonly V3_6_13 = EtcdVersion.of('3.6.13');
  /** etcd 3.5.33. */
  public static readonly V3_5_33 = EtcdVersion.of('3.5.33');
  /** etcd 3.5.32. */
  public static readonly V3_5_32 = EtcdVersion.of('3.5.32');
  /** etcd 3.5.21. */
  public static readonly V3_5_21 = EtcdVersion.of('3.5.21');
  /** etcd 3.4.24. */
  public static readonly V3_4_24 = EtcdVersion.of('3.4.24');

  /** A release from 3.4.22 to 3.7, such as `'3.6.14'`. */
  public static of(version: string, options: EtcdVersionOptions = {}): EtcdVersion {
    if (Token.isUnresolved(version)) throw invalid(WHERE, 'version', version, "Give a literal, such as '3.6.14'.");
    try {
      version = supportedVersion(version);
    } catch (error) {
      throw invalid(WHERE, 'version', version, (error as Error).message);
    }
    const known = KNOWN_CHECKSUMS[version];
    const checksums = {
      amd64: parseChecksum('sha256', options.sha256) ?? known?.amd64,
      arm64: parseChecksum('sha256Arm64', options.sha256Arm64) ?? known?.arm64,
    };
    return new EtcdVersion(version, checksums, parseMirror(options.mirror ?? OFFICIAL_DOWNLOADS));
  }

  private constructor(
    /** The version in its plain form, such as `3.6.14`. */
    public readonly version: string,
    private readonly checksums: Record<Architecture, string | undefined>,
    private readonly site: string,
  ) {}

  /** @internal */
  public get _site(): string {
    return this.site;
  }

  /** @internal */
  public _release(architecture: Architecture): {
    version: string;
    architecture: Architecture;
    sha256: string;
    url: string;
  } {
    const { version } = this;
    const sha256 = this.checksums[architecture];
    if (!sha256) {
      const fix = `Its ${architecture} checksum is not built in. Pass { ${CHECKSUM_OPTIONS[architecture]}: '...' } from the release's SHA256SUMS, or use one of ${Object.keys(KNOWN_CHECKSUMS).join(', ')}.`;
      throw invalid(WHERE, 'version', version, fix);
    }
    return { version, architecture, sha256, url: releaseUrl(this.site, version, architecture) };
  }
}

/** Also takes a whole line of SHA256SUMS, and the `sha256:` form that GitHub shows. */
function parseChecksum(prop: string, text: string | undefined): string | undefined {
  if (text === undefined) return undefined;
  const checksum = /^(?:sha256:)?([0-9a-f]{64})(?: +\S+)?$/.exec(text.trim().toLowerCase())?.[1];
  if (!checksum) throw invalid(WHERE, prop, text, "Give the 64 hexadecimal digits from the release's SHA256SUMS.");
  return checksum;
}

function parseMirror(text: string): string {
  if (Token.isUnresolved(text)) return text.replace(/\/+$/, '');
  const address = text.trim().includes('://') ? text.trim() : `https://${text.trim()}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && (url.username || url.password || url.search)) {
    throw invalid(
      WHERE,
      'mirror',
      url.origin,
      'Leave out the login and the query, which would end up in the template.',
    );
  }
  if (!url || !['https:', 'http:'].includes(url.protocol)) {
    throw invalid(WHERE, 'mirror', text, "Give a web address, such as 'https://mirror.example.com/etcd'.");
  }
  return (url.origin + url.pathname).replace(/\/+$/, '');
}
