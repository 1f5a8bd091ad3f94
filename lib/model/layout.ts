/** Names and numbers that the templates, the nodes and the CLI must agree on. Deployed clusters depend on them. */

export const PORTS = {
  /** etcd's client API again, for the agents alone. A forming cluster listens nowhere else. */
  agent: 2378,
  client: 2379,
  peer: 2380,
  /** etcd's figures, for Prometheus. */
  metrics: 2381,
} as const;

export function peerUrl(address: string): string {
  return `https://${address}:${PORTS.peer}`;
}

/** What a machine was, or is to be, launched from. */
export function launchVersionOf(templateId: string, version: string): string {
  return `${templateId}:${version}`;
}

/** The URL for clients. */
export function endpointOf({ dnsName }: { readonly dnsName: string }): string {
  return `https://${dnsName}:${PORTS.client}`;
}

/** Keys in the state bucket. */
export const STATE_KEYS = {
  spec: 'spec.json',
  record: 'record.json',
  request: 'request.json',
  drill: 'drill.json',
  upload: (name: string): string => `uploads/${name}`,
  /** Among the uploads, so that the operator who asked for it can delete it. */
  reply: (requestId: string): string => `uploads/${requestId}.reply.zst.age`,
  status: (member: string): string => `status/${member}.json`,
  departure: (volumeId: string): string => `departures/${volumeId}.json`,
  release: (sha256: string): string => `releases/${sha256}.tar.gz`,
  machinesWait: 'waits/machines/',
  gateWait: 'waits/gate/',
} as const;

/** Keys below the prefix of one heartbeat wait. Workers may write only below `work/`. */
export const WAIT_KEYS = {
  attempt: 'attempt.json',
  watch: 'watchdog.json',
  work: 'work/',
  bootFailure: 'work/boot-failure.txt',
  heartbeat: (attempt: string): string => `work/${attempt}/heartbeat.json`,
  outcome: (attempt: string): string => `work/${attempt}/outcome.json`,
} as const;

/** Beside a cluster's backups. It is all that a standby may write there. */
export const HANDOVER_FOLDER = 'handovers/';

export const RESOURCE_TYPES = {
  renameGuard: 'Custom::EtcdRenameGuard',
  check: 'Custom::EtcdChangeCheck',
  spec: 'Custom::EtcdSpec',
  membership: 'Custom::EtcdMembership',
  certificates: 'Custom::EtcdCertificates',
  client: 'Custom::EtcdClient',
  snapshotKey: 'Custom::EtcdSnapshotKey',
  image: 'Custom::EtcdPinnedImage',
  emptyBucket: 'Custom::EmptyBucketOnDelete',
  attempt: 'Custom::HeartbeatAttempt',
} as const;

/** Marks the machines, volumes and interfaces of one cluster, so that IAM can tell them from another's. */
export const CLUSTER_TAG = 'cdk-etcd:cluster';

/** `cdk-` in ASCII. It begins the alarm id of every fence, which tells one from a real finding of corruption. */
export const FENCE_MARK = '63646b2d';

/** Says nothing of stack or Region, since a snapshot must open in any. */
export const KMS_CONTEXT = { 'cdk-etcd': 'snapshot' } as const;

/** It goes into an age header, and before the `=` of `--provider`. */
export const PROVIDER_NAME = /^[a-z0-9][a-z0-9-]{0,39}$/;
