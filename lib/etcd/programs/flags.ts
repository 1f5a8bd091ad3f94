import type { Bootstrap } from '../../model/agent/decide/step';
import { flagsFor } from '../../model/flags/extra-flags';
import { peerUrl, PORTS } from '../../model/layout';
import type { EtcdConfig } from '../../model/machine/volume-note';
import { minorOf } from '../../model/upgrades/version';
import { metricsUrl } from '../http/metrics';

export interface TlsFiles {
  readonly ca: string;
  /** One file holds both certificate and key, so a renewal replaces them in one step. */
  readonly leaf: string;
}

export interface EtcdLaunch {
  readonly name: string;
  readonly address: string;
  readonly dataDirectory: string;
  readonly serverTls: TlsFiles;
  readonly peerTls: TlsFiles;
  readonly revocationList?: string;
  readonly config: EtcdConfig;
  readonly bootstrap?: Bootstrap;
}

/** One revision must be one transaction, and a range deletion becomes an operation for each key. */
export const REPLAY_LIMITS = { 'max-txn-ops': 10_000_000, 'max-request-bytes': 256 * 2 ** 20 } as const;

/** On one thread, etcd mostly proposes calls in the order that they came, which more than doubles a replay's speed. */
export const REPLAY_ENVIRONMENT = { GOMAXPROCS: '1' } as const;

/** Without word of progress, a quiet watch resumes from a compacted revision. The count is 3.6's, and saves memory. */
const DEFAULT_FLAGS = { 'watch-progress-notify-interval': '5s', 'snapshot-count': '10000' };

type Flags = Record<string, string | number | undefined>;

/** etcd's command line, for the version that the launch names. */
export function etcdFlags(launch: EtcdLaunch): string[] {
  const { address, config, bootstrap, serverTls, peerTls } = launch;
  const { historySeconds } = config.settings;
  const minor = minorOf(config.version);
  const agentUrl = `https://${address}:${PORTS.agent}`;
  const clientUrl = `https://${address}:${PORTS.client}`;
  const flags: Flags = {
    // A user's flags win over what precedes them, and lose to what follows.
    'auto-compaction-retention': historySeconds && `${historySeconds}s`,
    'client-crl-file': launch.revocationList,
    ...flagsFor(DEFAULT_FLAGS, config.version),
    ...flagsFor(config.settings.extraFlags, config.version),

    name: launch.name,
    'data-dir': launch.dataDirectory,
    'listen-peer-urls': peerUrl(address),
    'initial-advertise-peer-urls': peerUrl(address),
    'listen-client-urls': config.acceptsClients ? `${clientUrl},${agentUrl}` : agentUrl,
    'advertise-client-urls': clientUrl,
    // Always, so that letting Prometheus in is a change to the security group and restarts nothing.
    'listen-metrics-urls': metricsUrl(address),

    // etcd's default is "new": a member that had lost its data would serve a second, empty cluster.
    'initial-cluster-state': bootstrap?.state ?? 'existing',
    'initial-cluster': bootstrap?.peers.map((peer) => `${peer.name}=${peer.peerUrl}`).join(','),
    'initial-cluster-token': bootstrap?.token,

    'client-cert-auth': 'true',
    'trusted-ca-file': serverTls.ca,
    'cert-file': serverTls.leaf,
    'key-file': serverTls.leaf,
    'peer-client-cert-auth': 'true',
    'peer-trusted-ca-file': peerTls.ca,
    'peer-cert-file': peerTls.leaf,
    'peer-key-file': peerTls.leaf,

    'quota-backend-bytes': config.settings.quotaBytes,
    'heartbeat-interval': config.settings.heartbeatMs,
    'election-timeout': config.settings.electionMs,
    ...(config.forcesRaftSnapshot && { 'snapshot-count': 1 }),
    // A copy is compacted when its source is, and not before.
    ...(config.isCopy && { 'auto-compaction-retention': undefined }),
    ...(config.takesReplay && REPLAY_LIMITS),
    logger: 'zap',
    // Keeps a returning member from forcing an election. It is the default from 3.5 on.
    'pre-vote': minor === 4 ? 'true' : undefined,
  };
  return asArguments(flags);
}

export function asArguments(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : [`--${flag}=${value}`]));
}

export function etcdEnvironment(version: string, architecture: string): Record<string, string> {
  return {
    // An image may give every service an HTTPS_PROXY, and etcd would reach its peers through it.
    NO_PROXY: '*',
    ...(minorOf(version) === 4 && architecture === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }),
  };
}
