/** What each alarm means and what to do first. docs/runbook.md has an entry for each, which starts with these words. */
export const ALARM_ADVICE = {
  NoQuorum:
    'No member has quorum, or none reports. Run `cdk-etcd status`, and bring back the members that are down. If most are gone for good, run `cdk-etcd recover`.',
  MemberDown:
    'A member has been down for longer than a new machine takes. Run `cdk-etcd status` to see what it waits for. If its disk is damaged, run `cdk-etcd member replace`.',
  AgentSilent:
    "A member's agent has stopped reporting, so nothing renews its certificates or watches its disk. Run `cdk-etcd status` to see which, and terminate its machine if the other members are healthy.",
  NeedsAttention:
    'A member has a problem that it cannot mend, such as no room to defragment or diverged data with no majority. Read it on the dashboard or in `cdk-etcd status`, and do what it says.',
  SnapshotOld:
    'Two snapshots in a row are missing. Run `cdk-etcd status` for the error, and mend the bucket or key that it names.',
  ChangeLogBehind:
    'Writes are not reaching the change log, so a restore would lose them. Run `cdk-etcd status` for the error, and mend the bucket or key that it names.',
  StandbyBehind:
    "The standby lacks writes that the primary has backed up, or cannot read its backups. Run `cdk-etcd status` for the reason, and mend the bucket or key that it names. If the primary's Region is lost, run `cdk-etcd promote --primary-is-gone`.",
  DrillFailed:
    'The newest snapshot did not restore, or the change log is not whole. Run `cdk-etcd status --json` for the reason, then take another with `cdk-etcd snapshot save` and check it with `cdk-etcd snapshot verify`.',
  DrillOverdue:
    "No restore drill has finished in time, so the snapshots are unproven. Search the agents' logs for `drill`, and run `cdk-etcd snapshot verify` meanwhile.",
  QuotaHigh:
    'The database is near its quota, at which etcd refuses writes. Run `cdk-etcd usage` to see what fills it. Delete keys, or raise `quota` and deploy.',
  DiskHigh: 'A data volume is filling up. Raise `volumeSize` and deploy, which grows it while etcd runs.',
  FsyncSlow:
    "A member's disk is slow, which delays writes and can cause elections. Find the member on the dashboard, and compare its volume's and its instance's EBS limits with their use.",
  NoSpace:
    'etcd has reached its quota and refuses writes. Run `cdk-etcd usage` to see what fills it. Delete keys, or raise `quota` and deploy. The members then clear the alarm themselves.',
  Corrupt:
    'etcd has found that its members hold different data, and refuses writes. Run `cdk-etcd status` to see which differs, replace it with `cdk-etcd member replace`, and run `etcdctl alarm disarm`. If `status` says that the cluster is fenced, leave the alarm.',
  CertificateExpiring:
    "A member has failed to renew its certificates, and stops serving when they expire. Run `cdk-etcd status` for the error, and restore the members' access to the CA's secret.",
  AuthorityExpiring:
    'A CA is about to expire, and the cluster stops when it does. Rotate to a new one, which takes three deploys.',
  VersionDrift:
    'The cluster runs another version or other settings than the template names. Run `cdk-etcd status` for the edit to make, and deploy it.',
  PrunerFailing:
    "Old snapshots are not being removed, so the bucket grows. Read the pruner function's log, and mend the permission or lock that it names.",
  RenewalFailing:
    "The client secret is not being renewed, and clients are shut out when it expires. Read the renewal function's log, and mend the secret or CA that it names.",
} as const;

export type AlarmName = keyof typeof ALARM_ADVICE;

/** Each of `snapshots.copies` has these, with its name after theirs. docs/standby.md has the rest. */
export const COPY_ALARM_ADVICE = {
  CopyBehind:
    'Backups are not reaching a copy, so the loss of this Region would lose them. Run `cdk-etcd status` for the error, and mend the bucket, key or route that it names.',
  PrunerFailing: ALARM_ADVICE.PrunerFailing,
} as const;

/** Makes each command in a text ready to paste, but for the name of a member. */
export function withCluster(text: string, cluster: string, region: string): string {
  return text.replace(/`cdk-etcd ([a-z ]+?)( --[^`]+)?`/g, (_, command: string, flags = '') => {
    const member = command === 'member replace' ? ' MEMBER' : '';
    return `\`cdk-etcd ${command} ${cluster}${member}${flags} --region ${region}\``;
  });
}
