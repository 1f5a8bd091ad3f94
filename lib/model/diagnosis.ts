import { isLoopback, type Examination, type ExaminedMember, type ServedCertificate } from './examination';
import { FENCE_MARK } from './layout';
import { knownFlaw, minorOf } from './upgrades/version';

const EXPIRY_WARNING_DAYS = 30;
const QUOTA_WARNING_SHARE = 0.8;
const DAY_MS = 86_400_000;

const RECLAIM = "Run 'etcdctl compact' at the current revision, then 'etcdctl defrag' on one member at a time";
const REPLACE = 'remove it, set its data directory aside, and add it again';

/** The keys are public API. */
const FIXES = {
  unreachable: 'Start the member, or open the way to it. If it is gone for good, remove it before adding another.',
  refused:
    'It is up, so leave it in the cluster. One end refuses the certificate of the other: check --cacert, --cert and --key, and that the client is not revoked.',
  'foreign-endpoint': 'Take it out of the endpoints. If it should be a member, stop it: what it accepts is lost.',
  'no-quorum': 'Bring back a majority of the voters. If they are lost, restore a snapshot.',
  'loopback-only':
    "Give it certificates for the node's address, restart it with that address in its listen and advertise flags, then run 'etcdctl member update ID --peer-urls=URL'.",
  'certificate-lacks-address': 'Issue it again with that name among its SANs. etcd 3.1 then needs a restart.',
  'certificate-expiring': 'Replace the certificate and its key. etcd 3.1 then needs a restart.',
  'mixed-versions': 'Finish the upgrade, one member at a time, or put the old binary back on those that have moved.',
  'bad-version': "Upgrade: 'cdk-etcd upgrade plan FROM TO' prints the path.",
  'stuck-learner':
    "Unless it is joining right now, start it and run 'etcdctl member promote ID', or run 'etcdctl member remove ID'.",
  'alarm-nospace': `${RECLAIM}, then 'etcdctl alarm disarm'.`,
  'alarm-corrupt': `Save a snapshot from a sound member. For the one named, ${REPLACE}. Then run 'etcdctl alarm disarm'.`,
  fenced:
    "Use the cluster that took over. To go back, run 'cdk-etcd cutover --undo' on it after a migration, or make this one its standby and promote that. Disarming this lets both take writes.",
  'quota-use': `${RECLAIM}. If it stays as large, raise the quota.`,
  diverged: `Save a snapshot from each member. For each that disagrees with the majority, ${REPLACE}.`,
} as const;

export interface Finding {
  readonly id: keyof typeof FIXES;
  /** A member, a URL or `cluster`. */
  readonly subject: string;
  readonly evidence: string;
  readonly fix: string;
}

export function diagnose(seen: Examination): Finding[] {
  return [
    ...seen.strays.map(({ url, problem, clusterId, isRefused }) =>
      finding(clusterId ? 'foreign-endpoint' : isRefused ? 'refused' : 'unreachable', url, problem),
    ),
    ...seen.members.flatMap((member) => [...ofAddresses(member, seen.endpoints), ...ofHealth(member)]),
    ...seen.certificates.flatMap((certificate) => ofCertificate(certificate, seen.now)),
    ...seen.alarms.map(({ memberId, kind }) => {
      const member = seen.members.find(({ id }) => id === memberId);
      if (!member && memberId.startsWith(FENCE_MARK))
        return finding(
          'fenced',
          'cluster',
          'cdk-etcd has stopped its writes, for a cutover or a switchover, or before deleting it.',
        );
      const id = kind === 'NOSPACE' ? 'alarm-nospace' : 'alarm-corrupt';
      return finding(id, member ? label(member) : memberId, `The ${kind} alarm is raised, so etcd refuses writes.`);
    }),
    ...ofVersions(seen.members),
    ...ofData(seen.members),
  ];
}

function finding(id: Finding['id'], subject: string, evidence: string): Finding {
  return { id, subject, evidence, fix: FIXES[id] };
}

function label({ id, name }: ExaminedMember): string {
  return name ? `${name} (${id})` : id;
}

function ofAddresses(member: ExaminedMember, endpoints: readonly string[]): Finding[] {
  const lists = Object.entries({ clients: member.clientUrls, peers: member.peerUrls })
    .filter(([, urls]) => urls.length > 0 && urls.every((url) => isLoopback(url, endpoints)))
    .map(([whom, urls]) => `${urls.join(', ')} to ${whom}`);
  return lists.length > 0
    ? [finding('loopback-only', label(member), `It advertises only ${lists.join(', and ')}.`)]
    : [];
}

function ofHealth(member: ExaminedMember): Finding[] {
  const { databaseBytes, quotaBytes, problem, quorumProblem } = member;
  const found = (id: Finding['id'], evidence: string): Finding[] => [finding(id, label(member), evidence)];
  if (member.isLearner) {
    const state = member.name ? (problem ?? 'It has not been promoted.') : 'It has never started.';
    return found('stuck-learner', `It is a learner at ${member.peerUrls.join(', ')}. ${state}`);
  }
  if (problem) return found(member.isRefused ? 'refused' : 'unreachable', problem);
  const share = databaseBytes && quotaBytes ? databaseBytes / quotaBytes : 0;
  const use = `Its database takes ${Math.round(share * 100)}% of the quota: ${databaseBytes} of ${quotaBytes} bytes.`;
  return [
    ...(quorumProblem ? found('no-quorum', `A quorum read through it failed: ${quorumProblem}`) : []),
    ...(share >= QUOTA_WARNING_SHARE ? found('quota-use', use) : []),
  ];
}

function ofCertificate({ url, names, lacks, expiresAt }: ServedCertificate, now: number): Finding[] {
  const expiry = `Its certificate ${expiresAt < now ? 'expired' : 'expires'} at ${new Date(expiresAt).toISOString()}.`;
  const lack = `Its certificate is for ${names}, and not for ${lacks.join(', ')}.`;
  return [
    ...(lacks.length > 0 ? [finding('certificate-lacks-address', url, lack)] : []),
    ...(expiresAt - now < EXPIRY_WARNING_DAYS * DAY_MS ? [finding('certificate-expiring', url, expiry)] : []),
  ];
}

function ofVersions(members: readonly ExaminedMember[]): Finding[] {
  const versions = [...new Set(members.flatMap(({ version }) => version ?? []))];
  const running = (version: string): string =>
    `${version} runs on ${members.flatMap((member) => (member.version === version ? [label(member)] : [])).join(', ')}.`;
  const bad = versions.flatMap((version) => {
    const known = knownFlaw(version);
    const flaw = known
      ? `${known.flaw} ${known.fixedIn} mends them.`
      : minorOf(version) < 4 && 'It gets no more fixes.';
    return flaw ? [finding('bad-version', 'cluster', `${running(version)} ${flaw}`)] : [];
  });
  return versions.length > 1 ? [finding('mixed-versions', 'cluster', versions.map(running).join(' ')), ...bad] : bad;
}

function ofData(members: readonly ExaminedMember[]): Finding[] {
  const behind = members.flatMap((member) => {
    const { own = 0, expected = 0 } = member.revisions ?? {};
    const evidence = `It has applied the whole log and is at revision ${own}, but another member had reached ${expected}.`;
    return own < expected ? [finding('diverged', label(member), evidence)] : [];
  });
  const hashed = members.flatMap((member) => (member.keyspace ? [{ ...member.keyspace, member }] : []));
  const differ = hashed.some((a) => hashed.some((b) => a.compactRevision === b.compactRevision && a.hash !== b.hash));
  const hashes = hashed.map(({ member, hash }) => `${hash} on ${label(member)}`).join(', ');
  return differ ? [...behind, finding('diverged', 'cluster', `At one revision, the hash is ${hashes}.`)] : behind;
}
