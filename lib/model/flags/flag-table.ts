import satisfies from 'semver/functions/satisfies';

export type FlagType = 'boolean' | 'integer' | 'duration' | 'text';

/** One way to write a setting, and the releases that take it. */
export interface Spelling {
  /** A flag's name or, if `isGate`, a key of `--feature-gates`. */
  readonly name: string;
  readonly isGate?: boolean;
  /** A semver range. */
  readonly releases: string;
}

/** Something that a user may set. etcd has renamed some, so there may be several spellings: the newest comes first. */
export interface EtcdSetting {
  readonly type: FlagType;
  readonly spellings: readonly Spelling[];
  /** What to do on a release that has dropped it. */
  readonly successor?: string;
}

function plain(releases: string, type: FlagType, ...names: string[]): EtcdSetting[] {
  return names.map((name) => ({ type, spellings: [{ name, releases }] }));
}

/** Flags that 3.6 took the `experimental-` prefix from. 3.7 knows them only without it. */
function graduated(since: string, type: FlagType, ...names: string[]): EtcdSetting[] {
  return names.map((name) => ({
    type,
    spellings: [
      { name, releases: '>=3.6' },
      { name: `experimental-${name}`, releases: `>=${since} <3.7` },
    ],
  }));
}

function gate(name: string, since: string, flag?: string): EtcdSetting {
  if (!flag) return { type: 'boolean', spellings: [{ name, isGate: true, releases: `>=${since}` }] };
  const spellings = [
    { name, isGate: true, releases: '>=3.6' },
    { name: `experimental-${flag}`, releases: `>=${since} <3.7` },
  ];
  return { type: 'boolean', spellings };
}

function dropped(name: string, type: FlagType, droppedIn: string, successor: string): EtcdSetting {
  return { type, spellings: [{ name, releases: `<${droppedIn}` }], successor };
}

const NO_V2 = 'The v2 API is gone: move its keys and clients to v3, and leave the flag out.';

/** From the flag definitions of each release from 3.4.22 to 3.7.1. */
// prettier-ignore
export const ETCD_SETTINGS: readonly EtcdSetting[] = [
  ...plain('*', 'boolean', 'enable-grpc-gateway', 'enable-pprof', 'initial-election-tick-advance'),
  ...plain('*', 'integer', 'auth-token-ttl', 'backend-batch-limit', 'bcrypt-cost', 'max-concurrent-streams',
    'max-request-bytes', 'max-snapshots', 'max-txn-ops', 'max-wals', 'snapshot-count'),
  ...plain('*', 'duration', 'backend-batch-interval', 'grpc-keepalive-interval', 'grpc-keepalive-min-time',
    'grpc-keepalive-timeout'),
  ...plain('*', 'text', 'auth-token', 'auto-compaction-mode', 'auto-compaction-retention', 'cipher-suites',
    'client-crl-file', 'cors', 'host-whitelist', 'log-level', 'metrics', 'peer-crl-file'),
  ...plain('~3.4.25 || >=3.5.8', 'text', 'listen-client-http-urls', 'tls-max-version', 'tls-min-version'),
  ...plain('>=3.5', 'boolean', 'socket-reuse-address', 'socket-reuse-port'),
  ...plain('>=3.5', 'duration', 'raft-read-timeout', 'raft-write-timeout'),
  ...plain('>=3.5', 'text', 'v2-deprecation'),
  ...plain('>=3.6', 'integer', 'max-learners'),
  ...plain('>=3.6', 'text', 'log-format'),

  {
    type: 'text',
    spellings: [
      { name: 'backend-bbolt-freelist-type', releases: '>=3.5' },
      { name: 'experimental-backend-bbolt-freelist-type', releases: '<3.5' },
    ],
  },
  ...graduated('3.4', 'boolean', 'peer-skip-client-san-verification'),
  ...graduated('3.4', 'integer', 'compaction-batch-limit'),
  ...graduated('3.4', 'duration', 'corrupt-check-time', 'warning-apply-duration', 'watch-progress-notify-interval'),
  ...graduated('3.5', 'boolean', 'enable-distributed-tracing', 'memory-mlock'),
  ...graduated('3.5', 'integer', 'bootstrap-defrag-threshold-megabytes'),
  ...graduated('3.5', 'duration', 'compact-hash-check-time', 'downgrade-check-time'),
  ...graduated('3.5', 'text', 'distributed-tracing-address', 'distributed-tracing-instance-id',
    'distributed-tracing-service-name'),
  ...graduated('3.5.11', 'integer', 'distributed-tracing-sampling-rate'),
  ...graduated('3.5.14', 'integer', 'snapshot-catchup-entries'),
  ...graduated('3.5.16', 'duration', 'compaction-sleep-interval'),
  ...graduated('3.6', 'duration', 'warning-unary-request-duration'),

  gate('InitialCorruptCheck', '3.4', 'initial-corrupt-check'),
  gate('LeaseCheckpoint', '3.4', 'enable-lease-checkpoint'),
  gate('LeaseCheckpointPersist', '3.4', 'enable-lease-checkpoint-persist'),
  gate('CompactHashCheck', '3.5', 'compact-hash-check-enabled'),
  gate('TxnModeWriteWithSharedBuffer', '3.5', 'txn-mode-write-with-shared-buffer'),
  gate('StopGRPCServiceOnDefrag', '3.5.14', 'stop-grpc-service-on-defrag'),
  gate('SetMemberLocalAddr', '3.6'),
  gate('FastLeaseKeepAlive', '3.7'),
  gate('PriorityRequest', '3.7'),

  dropped('debug', 'boolean', '3.5', 'Use --log-level=debug.'),
  dropped('log-package-levels', 'text', '3.5', 'Use --log-level.'),
  dropped('enable-v2', 'boolean', '3.6', NO_V2),
  dropped('experimental-enable-v2v3', 'text', '3.6', NO_V2),
];

/** The flags that a user may not set, and what to do instead. */
const RESERVED: readonly (readonly [RegExp, string])[] = [
  [/^quota-backend-bytes$/, 'Use the quota prop.'],
  [/^heartbeat-interval$/, 'Use the heartbeatInterval prop.'],
  [/^election-timeout$/, 'Use the electionTimeout prop.'],
  [/^version$/, 'Use the version prop.'],
  [/^next-cluster-version-compatible$/, 'Use the version and allowDowngrade props.'],
  [/^(name|initial-cluster.*|discovery.*|proxy.*)$/, 'Members come from the nodeGroups prop.'],
  [/^(listen-(client|peer)|advertise-client|initial-advertise-peer)-urls$/, 'Use the vpcSubnets and dnsName props.'],
  [/^listen-client-http-urls$/, "It would cut the agents off from etcd's HTTP API. Leave it out."],
  [/^listen-metrics-urls$/, 'etcd serves its metrics on port 2381: open it with allowMetricsFrom().'],
  [/^(data|wal)-dir$/, "Data lives on the member's volume: see the volumeSize prop."],
  [
    /^((peer-)?((client-)?(cert|key)-file|trusted-ca-file|client-cert-auth|auto-tls)|.*-cert-allowed-.*|self-signed-.*)$/,
    'It issues the certificates, and members and agents depend on them. Let clients in with grants.connect().',
  ],
  [/^(logger|log-outputs?|enable-log-rotation|log-rotation-config-json)$/, 'etcd logs to the journal.'],
  [/^config-file$/, 'With a file, etcd would ignore every flag. Give each setting as a flag.'],
  [/^(force-new-cluster|unsafe-no-fsync|strict-reconfig-check|pre-vote)$/, 'Changing it endangers data or quorum.'],
];

export function whyReserved(flag: string): string | undefined {
  return RESERVED.find(([pattern]) => pattern.test(flag))?.[1];
}

export function settingNamed(name: string, isGate = false): EtcdSetting | undefined {
  return ETCD_SETTINGS.find(({ spellings }) =>
    spellings.some((each) => each.name === name && !each.isGate === !isGate),
  );
}

export function spellingIn(setting: EtcdSetting, version: string): Spelling | undefined {
  return setting.spellings.find(({ releases }) => satisfies(version, releases));
}
