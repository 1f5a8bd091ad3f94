import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Secrets } from '../aws/secrets';
import { issueLeaf, judgeLeaf, KeyPair, type ClientCredentials } from '../etcd/certificates';
import type { TlsFiles } from '../etcd/flags';
import type { BootConfig } from '../model/boot-config';
import type { Plan } from '../model/decide/situation';
import type { Disk } from '../model/observation';
import type { Spec } from '../model/spec';
import { ifExists } from '../snapshots/whole-file';
import { replaceFile } from './files';
import type { Host } from './host';

/** `server` faces clients, `peer` faces other members, and `agent` is what the agent shows as a client. */
const ROLES = ['server', 'peer', 'agent'] as const;
type Role = (typeof ROLES)[number];

const LEAF_DAYS = 365;

/** This member's certificates. Its keys are made here and never leave the volume; a CA's key is never written to it. */
export class TlsStore {
  constructor(
    private readonly directory: string,
    private readonly self: BootConfig,
    private readonly host: Host,
  ) {}

  files(role: Role): TlsFiles {
    return {
      ca: join(this.directory, role === 'peer' ? 'peer-ca.pem' : 'client-ca.pem'),
      leaf: join(this.directory, `${role}.pem`),
    };
  }

  async read(role: Role): Promise<ClientCredentials | undefined> {
    const files = this.files(role);
    const [ca, leaf] = await Promise.all([files.ca, files.leaf].map((path) => ifExists(readFile(path, 'utf8'))));
    return ca && leaf ? { ca, cert: leaf, key: leaf } : undefined;
  }

  async judge({ spec }: Plan): Promise<Disk['certificates']> {
    const verdicts = await Promise.all(
      ROLES.map(async (role) => {
        const leaf = await this.read(role);
        return leaf ? judgeLeaf(leaf, this.namesFor(role, spec), Date.now()) : 'unusable';
      }),
    );
    return (['unusable', 'due'] as const).find((verdict) => verdicts.includes(verdict)) ?? 'good';
  }

  /** A running etcd serves the new leaves without a restart. */
  async issue({ spec }: Plan, secrets: Secrets): Promise<void> {
    const [peerAuthority, clientAuthority] = await Promise.all([
      secrets.read(spec.authorities.peerSecretArn, KeyPair),
      secrets.read(spec.authorities.clientSecretArn, KeyPair),
    ]);
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
    for (const role of ROLES) {
      const authority = role === 'peer' ? peerAuthority : clientAuthority;
      // With auth on, etcd takes the name in a client's certificate as its user, and root is the one that must exist.
      const commonName = role === 'agent' ? 'root' : `${this.self.name} ${role}`;
      const request = { commonName, names: this.namesFor(role, spec), days: LEAF_DAYS };
      const leaf = await issueLeaf(authority, request);
      await this.replace(this.files(role).ca, authority.cert);
      await this.replace(this.files(role).leaf, leaf.cert + leaf.key);
    }
  }

  /** etcd checks a peer's certificate against the address that it connects from, which is the machine's own. */
  private namesFor(role: Role, spec: Spec): string[] {
    if (role === 'agent') return [];
    const addresses = [...new Set([this.self.address, ...this.host.addresses()])];
    return role === 'server' ? [spec.dnsName, ...addresses] : addresses;
  }

  private replace(path: string, content: string): Promise<void> {
    return replaceFile(path, content, (draft) => this.host.giveToEtcd(draft));
  }
}
