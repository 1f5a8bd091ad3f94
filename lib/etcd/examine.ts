import { status as codes } from '@grpc/grpc-js';
import type { ListedMember } from '../model/agent/etcd-view';
import { hostOf } from '../model/endpoints';
import type { EtcdStatus } from '../model/agent/decide/observation';
import { messageOf } from '../model/errors';
import { isLoopback, type Examination, type ExaminedMember, type ServedCertificate } from '../model/examination';
import { EtcdClient } from './client';
import { hashUpTo } from './compare-members';
import { EtcdError, type Target } from './grpc/connection';
import { answersHandshake, quotaBytes, servedCertificate } from './http/port-probes';

const DEADLINE_MS = 5_000;
const REFUSED_BY_AUTH =
  /user name is empty|permission denied|authentication failed|user name not found|invalid auth token/;

interface Contact {
  readonly url: string;
  readonly client: EtcdClient;
  readonly status?: EtcdStatus;
  readonly problem?: string;
  readonly isRefused?: boolean;
}

/** Looks at the cluster behind some endpoints, which share their credentials. It only reads. */
export async function examine(targets: readonly Target[]): Promise<Examination> {
  const examiner = new Examiner(targets);
  try {
    return await examiner.examine();
  } finally {
    await examiner.close();
  }
}

class Examiner {
  private readonly endpoints: string[];
  private readonly contacts = new Map<string, Promise<Contact>>();
  private readonly unchecked: string[] = [];

  constructor(private readonly targets: readonly Target[]) {
    this.endpoints = targets.map(({ url }) => url);
  }

  async examine(): Promise<Examination> {
    const given = await Promise.all(this.endpoints.map((url) => this.dial(url)));
    const { listed, clusterId } = await this.listMembers(given);
    const ours = (contact: Contact): boolean => contact.status?.clusterId === clusterId && clusterId !== undefined;
    const reached = await Promise.all(listed.map((member) => this.reach(member, given.filter(ours), ours)));
    const voters = reached.flatMap(({ member, contact }) => (contact?.status && !member.isLearner ? [contact] : []));
    const revision = Math.max(0, ...voters.map(({ status }) => status?.revision ?? 0));
    const [members, certificates, alarms] = await Promise.all([
      Promise.all(reached.map(({ member, contact }) => this.inspect(member, contact, revision, voters.length > 1))),
      this.certificates(reached, given),
      voters[0] && this.attempt('Alarms', voters[0].client.alarms()),
    ]);
    if (new Set(members.flatMap(({ keyspace }) => keyspace?.compactRevision ?? [])).size > 1) {
      this.unchecked.push('Some hashes: the members were compacted at different revisions. Run this again.');
    }
    const strays = given
      .filter((contact) => !ours(contact) && !reached.some((each) => each.contact === contact))
      .map(({ url, status, problem, isRefused }) => {
        if (!status || !clusterId)
          return { url, isRefused, problem: problem ?? 'It gave no member list. Name a voter.' };
        return { url, clusterId: status.clusterId, problem: `It is of cluster ${status.clusterId}, not ${clusterId}.` };
      });
    const { endpoints, unchecked } = this;
    return { now: Date.now(), endpoints, members, strays, certificates, alarms: alarms ?? [], unchecked };
  }

  async close(): Promise<void> {
    for (const contact of this.contacts.values()) (await contact).client.close();
  }

  private dial(url: string): Promise<Contact> {
    const known = this.contacts.get(url);
    if (known) return known;
    const client = new EtcdClient(this.target(url));
    const contact = client.status(DEADLINE_MS).then(
      (status) => ({ url, client, status }),
      async (error: unknown) => {
        const problem = `${url}: ${messageOf(error)}`;
        if (!REFUSED_BY_AUTH.test(problem)) {
          // gRPC gives a certificate that either end refuses the code of a dead server.
          const mayBeRefused =
            url.startsWith('https:') && error instanceof EtcdError && error.code === codes.UNAVAILABLE;
          return { url, client, problem, isRefused: mayBeRefused && (await answersHandshake(this.target(url))) };
        }
        client.close();
        const advice = 'Give --user and --password, or the certificate, of a user with the root role';
        throw new Error(`${url} is up, and its auth refuses this client. ${advice}`, {
          cause: error,
        });
      },
    );
    this.contacts.set(
      url,
      contact.catch(() => ({ url, client })),
    );
    return contact;
  }

  /** A password that was meant for TLS is never sent in the clear. */
  private target(url: string): Target {
    const { tls, login } = this.targets[0] ?? {};
    const maySend = url.startsWith('https:') || this.endpoints.some((endpoint) => endpoint.startsWith('http:'));
    return { url, tls, login: maySend ? login : undefined };
  }

  private async listMembers(given: readonly Contact[]): Promise<{ listed: ListedMember[]; clusterId?: string }> {
    for (const { url, client, status } of given) {
      const listed = status && !status.isLearner && (await this.attempt(`Member list at ${url}`, client.members()));
      if (listed) return { listed, clusterId: status.clusterId };
    }
    return { listed: [] };
  }

  /** An answer counts only if it carries the member's id. */
  private async reach(
    member: ListedMember,
    given: readonly Contact[],
    isOurs: (contact: Contact) => boolean,
  ): Promise<{ member: ListedMember; contact?: Contact }> {
    const isIt = (contact: Contact): boolean => isOurs(contact) && contact.status?.memberId === member.id;
    let contact = given.find(isIt);
    for (const url of this.dialable(member.clientUrls)) {
      if (contact?.status) break;
      contact = await this.dial(url);
      if (contact.status && !isIt(contact)) {
        contact = {
          url,
          client: contact.client,
          problem: `Another etcd, ${contact.status.memberId}, answers at ${url}.`,
        };
      }
    }
    return { member, contact };
  }

  private async inspect(
    member: ListedMember,
    contact: Contact | undefined,
    revision: number,
    hasOthers: boolean,
  ): Promise<ExaminedMember> {
    const name = member.name || member.id;
    if (!contact && member.clientUrls.length === 0) return { ...member, problem: 'It has never started.' };
    if (!contact) this.unchecked.push(`${name}: it advertises only loopback. Add its real address to --endpoints.`);
    if (!contact?.status) return { ...member, problem: contact?.problem, isRefused: contact?.isRefused };

    const { url, client, status } = contact;
    const seen = { ...member, url, version: status.version, databaseBytes: status.databaseBytes };
    if (member.isLearner) return seen;
    const quota = await this.attempt(`Quota of ${name}`, quotaBytes(this.target(url)));
    try {
      await client.quorumRead(DEADLINE_MS);
    } catch (error) {
      const isRefusal = REFUSED_BY_AUTH.test(messageOf(error));
      if (isRefusal) this.unchecked.push(`Quorum and data of ${name}: ${messageOf(error)}. Give --user.`);
      return { ...seen, quotaBytes: quota, quorumProblem: isRefusal ? undefined : messageOf(error) };
    }
    const later = await this.attempt(`Revision of ${name}`, client.status(DEADLINE_MS));
    const keyspace = hasOthers
      ? await this.attempt(`Hash of ${name}`, hashUpTo(client, revision, (later ?? status).revision))
      : undefined;
    return { ...seen, quotaBytes: quota, keyspace, revisions: later && { own: later.revision, expected: revision } };
  }

  private async certificates(
    reached: readonly { member: ListedMember; contact?: Contact }[],
    given: readonly Contact[],
  ): Promise<ServedCertificate[]> {
    const secure = (urls: readonly string[]): string[] => urls.filter((url) => url.startsWith('https:'));
    // An endpoint that answered may be a tunnel, whose name the certificate need not have.
    const hostsByUrl = new Map(given.map(({ url, status }) => [url, status ? [] : [hostOf(url)]]));
    for (const { member, contact } of reached) {
      for (const url of this.dialable(member.peerUrls)) hostsByUrl.set(url, [hostOf(url)]);
      if (contact) hostsByUrl.set(contact.url, secure(member.clientUrls).map(hostOf));
    }
    const served = secure([...hostsByUrl.keys()]).map((url) =>
      this.attempt(`Certificate at ${url}`, servedCertificate(this.target(url), hostsByUrl.get(url) ?? [])),
    );
    return (await Promise.all(served)).flatMap((certificate) => certificate ?? []);
  }

  /** A loopback URL would lead to the operator's machine, and not to the member. */
  private dialable(urls: readonly string[]): string[] {
    return urls.filter((url) => !isLoopback(url, this.endpoints));
  }

  private async attempt<T>(what: string, work: Promise<T>): Promise<T | undefined> {
    try {
      return await work;
    } catch (error) {
      const isTooOld = error instanceof EtcdError && error.code === codes.UNIMPLEMENTED;
      this.unchecked.push(`${what}: ${isTooOld ? 'this etcd is too old to tell' : messageOf(error).trim()}`);
      return undefined;
    }
  }
}
