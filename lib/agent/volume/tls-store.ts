import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Secrets } from '../../aws/secrets';
import { judgeLeaf, KeyPair, type ClientCredentials, type LeafRequest, type Verdict } from '../../etcd/certificates';
import { issueCheckedLeaf } from '../../etcd/certificates/checked-leaf';
import type { TlsFiles } from '../../etcd/programs/flags';
import { DEFAULT_LIFETIME_DAYS } from '../../model/certificates/defaults';
import { issuersFor, type Issuer, type Issuers } from '../../model/certificates/trust';
import type { Plan } from '../../model/agent/decide/situation';
import type { BootConfig } from '../../model/machine/boot-config';
import { pemBundle } from '../../model/pem';
import type { Spec } from '../../model/state/spec';
import { runningConfigOf } from '../../model/upgrades/roll';
import { ifExists, writeWholeFile } from '../../os/files';
import type { Host } from '../host';
import { Revocations } from './revocations';

/** `server` faces clients, `peer` faces other members, and `agent` is what the agent shows as a client. */
const ROLES = ['server', 'peer', 'agent'] as const;
type Role = (typeof ROLES)[number];

/** For each role: the file of the CAs that it accepts at the other end, and what an issuer adds to that. */
const TRUST = {
  server: { file: 'client-ca.pem', field: 'admitted' },
  peer: { file: 'peer-ca.pem', field: 'peerCa' },
  agent: { file: 'server-ca.pem', field: 'clientChain' },
} as const;

/**
 * This member's certificates. Its keys are made here and never leave the volume; a CA's key is never written to it.
 * Leaves are issued into a folder for their CA, and copied from there to where etcd reads them. So neither a member's
 * turn in a rotation nor its way back needs AWS.
 */
export class TlsStore {
  readonly revocations: Revocations;
  private readonly issued: string;

  constructor(
    private readonly directory: string,
    private readonly self: BootConfig,
    private readonly host: Pick<Host, 'addresses' | 'giveToEtcd'>,
  ) {
    this.issued = join(directory, 'issued');
    this.revocations = new Revocations(directory, host);
  }

  files(role: Role): TlsFiles {
    return { ca: join(this.directory, TRUST[role].file), leaf: leafIn(this.directory, role) };
  }

  async read(role: Role): Promise<ClientCredentials | undefined> {
    const files = this.files(role);
    const [ca, leaf] = await Promise.all([files.ca, files.leaf].map(readText));
    return ca && leaf ? { ca, cert: leaf, key: leaf } : undefined;
  }

  /** `unusable` if the files are not what the record asks of this member. `due` also while a roll needs new leaves. */
  async judge(plan: Plan): Promise<Verdict> {
    const issuers = this.issuersOf(plan);
    if (!issuers || !(await this.revocations.isCurrent(plan))) return 'unusable';
    for (const role of ROLES) {
      if ((await readText(this.files(role).ca)) !== bundleFor(role, issuers)) return 'unusable';
    }
    const verdict = await this.judgeLeaves(this.directory, issuers.signer, plan.spec);
    return verdict === 'good' && (await this.awaitedSigner(plan)) ? 'due' : verdict;
  }

  /** A running etcd serves new leaves at once. It reads the CAs only as it starts. */
  async issue(plan: Plan, secrets: Secrets): Promise<void> {
    const { spec } = plan;
    const issuers = this.issuersOf(plan);
    if (!issuers) throw new Error('the spec lacks a CA that the record names');
    await mkdir(this.issued, { recursive: true, mode: 0o700 });
    await this.revocations.update(plan);
    for (const role of ROLES) await this.replace(this.files(role).ca, bundleFor(role, issuers));

    const { signer } = issuers;
    const held = await this.judgeLeaves(this.folderOf(signer), signer, spec);
    // What is at hand goes in first, in case no more can be had.
    if (held !== 'unusable') await this.install(signer);
    if (held !== 'good') {
      await this.stock(signer, spec, secrets);
      await this.install(signer);
    }
    const awaited = await this.awaitedSigner(plan);
    if (awaited) await this.stock(awaited, spec, secrets);
    for (const name of await readdir(this.issued)) {
      if (!spec.issuers?.some((issuer) => issuer.name === name)) await rm(join(this.issued, name), { recursive: true });
    }
  }

  private issuersOf({ spec, record }: Plan): Issuers | undefined {
    return issuersFor(spec, runningConfigOf(record, this.self.volumeId));
  }

  /** The CA that signs once this deploy's roll is over, if this member has no leaves of it. */
  private async awaitedSigner(plan: Plan): Promise<Issuer | undefined> {
    const { spec, record } = plan;
    const next = record.roll?.attempt === spec.attempt ? issuersFor(spec, record.roll.to)?.signer : undefined;
    if (!next || next === this.issuersOf(plan)?.signer) return undefined;
    return (await this.judgeLeaves(this.folderOf(next), next, spec)) === 'unusable' ? next : undefined;
  }

  private async judgeLeaves(folder: string, signer: Issuer, spec: Spec): Promise<Verdict> {
    const verdicts = await Promise.all(
      ROLES.map(async (role) => {
        const leaf = (await readText(leafIn(folder, role))) ?? '';
        return judgeLeaf(
          { ca: chainFor(role, signer), cert: leaf, key: leaf },
          this.requestFor(role, spec),
          Date.now(),
        );
      }),
    );
    return (['unusable', 'due'] as const).find((verdict) => verdicts.includes(verdict)) ?? 'good';
  }

  /** Writes nothing unless every leaf passes. */
  private async stock(signer: Issuer, spec: Spec, secrets: Secrets): Promise<void> {
    const [peerAuthority, clientAuthority] = await Promise.all([
      secrets.read(signer.peerSecretArn, KeyPair),
      secrets.read(signer.clientSecretArn, KeyPair),
    ]);
    const leaves = await Promise.all(
      ROLES.map(async (role) => {
        const authority = role === 'peer' ? peerAuthority : clientAuthority;
        return { role, ...(await issueCheckedLeaf(authority, chainFor(role, signer), this.requestFor(role, spec))) };
      }),
    );
    await mkdir(this.folderOf(signer), { recursive: true, mode: 0o700 });
    for (const { role, cert, key } of leaves) await this.replace(leafIn(this.folderOf(signer), role), cert + key);
  }

  private async install(signer: Issuer): Promise<void> {
    for (const role of ROLES) {
      await this.replace(this.files(role).leaf, await readFile(leafIn(this.folderOf(signer), role), 'utf8'));
    }
  }

  private folderOf({ name }: Issuer): string {
    return join(this.issued, name);
  }

  private requestFor(role: Role, spec: Spec): LeafRequest {
    const days = spec.authorities.memberDays ?? DEFAULT_LIFETIME_DAYS.member;
    // With auth on, etcd takes the name in a client's certificate as its user, and root is the one that must exist.
    if (role === 'agent') return { commonName: 'root', names: [], days };
    // etcd checks a peer's certificate against the address that it connects from, which is the machine's own.
    const addresses = [...new Set([this.self.address, ...this.host.addresses()])];
    const names = role === 'server' ? [spec.dnsName, ...addresses] : addresses;
    return { commonName: `${this.self.name} ${role}`, names, days };
  }

  private async replace(path: string, content: string): Promise<void> {
    if ((await readText(path)) !== content)
      await writeWholeFile(path, content, { prepare: (draft) => this.host.giveToEtcd(draft) });
  }
}

function leafIn(folder: string, role: Role): string {
  return join(folder, `${role}.pem`);
}

function readText(path: string): Promise<string | undefined> {
  return ifExists(readFile(path, 'utf8'));
}

function chainFor(role: Role, signer: Issuer): string {
  return role === 'peer' ? signer.peerCa : signer.clientChain;
}

function bundleFor(role: Role, { trusted }: Issuers): string {
  return pemBundle(trusted.map((issuer) => issuer[TRUST[role].field]));
}
