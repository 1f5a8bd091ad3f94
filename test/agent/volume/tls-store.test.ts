import { X509Certificate } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { TlsStore } from '../../../lib/agent/volume/tls-store';
import type { Secrets } from '../../../lib/aws/secrets';
import { certificatesIn, issueLeaf, type KeyPair } from '../../../lib/etcd/certificates';
import type { Plan } from '../../../lib/model/agent/decide/situation';
import { observation, record, spec } from '../../model/examples';
import { CA_EXTENSIONS, opensslCertificate } from '../../support/openssl-ca';

const DAY = 86_400_000;
const { self } = observation();
const root = opensslCertificate('root of b');
const b = opensslCertificate('b', { parent: root });
const AUTHORITIES: Record<string, KeyPair> = {
  a: opensslCertificate('a'),
  b: { ...b, cert: b.cert + root.cert },
  c: opensslCertificate('c', {
    extensions: [...CA_EXTENSIONS, 'nameConstraints=permitted;IP:192.168.0.0/255.255.0.0'],
  }),
  ...Object.fromEntries([...'abc'].map((name) => [`peer ${name}`, opensslCertificate(`peer ${name}`)])),
};
const ISSUERS = [...'abc'].map((name) => {
  const clientChain = AUTHORITIES[name]!.cert;
  const peerCa = AUTHORITIES[`peer ${name}`]!.cert;
  return {
    name,
    peerSecretArn: `peer ${name}`,
    clientSecretArn: name,
    peerCa,
    clientChain,
    admitted: String(certificatesIn(clientChain)[0]),
  };
});
const secrets = { read: async (arn: string) => AUTHORITIES[arn] } as unknown as Secrets;
const down = { read: () => Promise.reject(new Error('Secrets Manager is down')) } as unknown as Secrets;

/** The signer comes first. */
const settings = (names: string) => ({ quotaBytes: 1, trust: { signer: names[0]!, trusted: [...names].sort() } });

function plan(names: string, roll?: { to: string; moved: string[] }): Plan {
  const rolling = roll && {
    attempt: 'attempt',
    kind: 'settings' as const,
    needs: [],
    prepared: [],
    moved: roll.moved,
    to: { version: '3.5.30', settings: settings(roll.to) },
  };
  return { spec: { ...spec(), issuers: ISSUERS }, record: record({ settings: settings(names), roll: rolling }) };
}

let directory: string;
let addresses: string[];
let store: TlsStore;
beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), 'tls-'));
  addresses = ['10.0.0.77'];
  store = new TlsStore(directory, self, { addresses: () => addresses, giveToEtcd: async () => {} });
});
afterEach(() => rmSync(directory, { recursive: true }));

const leaf = async (role: 'server' | 'peer' | 'agent') => new X509Certificate((await store.read(role))!.cert);
const commonName = (name: string) => name.split('CN=')[1];
const ROLES = ['server', 'peer', 'agent'] as const;
const signers = async () => (await Promise.all(ROLES.map(leaf))).map(({ issuer }) => commonName(issuer));

async function age(days: number): Promise<void> {
  const old = await issueLeaf(AUTHORITIES.a!, { commonName: 'root', names: [], days: 365 }, Date.now() - days * DAY);
  for (const folder of ['', 'issued/a']) writeFileSync(join(directory, folder, 'agent.pem'), old.cert + old.key);
}

test("leaves name the member's address and the machine's, so a new machine gets new ones", async () => {
  expect(await store.judge(plan('a'))).toBe('unusable');
  await store.issue(plan('a'), secrets);
  expect(await store.judge(plan('a'))).toBe('good');
  expect((await leaf('server')).subjectAltName).toBe(
    'DNS:etcd.example.internal, IP Address:10.0.0.10, IP Address:10.0.0.77',
  );

  addresses = ['10.0.0.78'];
  expect(await store.judge(plan('a'))).toBe('unusable');
  await store.issue(plan('a'), secrets);
  expect((await leaf('peer')).subjectAltName).toBe('IP Address:10.0.0.10, IP Address:10.0.0.78');
});

test.each([
  [300, 'due'],
  [400, 'unusable'],
])('a leaf of %i days is %s, outlasts a failed renewal, and is then renewed', async (days, verdict) => {
  await store.issue(plan('a'), secrets);
  await age(days);
  await expect(store.issue(plan('a'), down)).rejects.toThrow('down');
  expect(await store.judge(plan('a'))).toBe(verdict);
  await store.issue(plan('a'), secrets);
  expect(await store.judge(plan('a'))).toBe('good');
});

test('trusting another CA needs no secret. Peers trust no CA of clients, and only the agent trusts a root', async () => {
  await store.issue(plan('a'), secrets);
  expect(await store.judge(plan('ab'))).toBe('unusable');
  await store.issue(plan('ab'), down);
  const trusted = ROLES.map((role) => certificatesIn(readFileSync(store.files(role).ca, 'utf8')));
  expect(trusted.map((each) => each.map(({ subject }) => commonName(subject)))).toEqual([
    ['a', 'b'],
    ['peer a', 'peer b'],
    ['a', 'b', 'root of b'],
  ]);
});

test("the next CA's leaves are issued ahead, used from this member's turn, and given up again, with no secret", async () => {
  const [waiting, moved] = [[], [self.volumeId]].map((list) => plan('ab', { to: 'ba', moved: list })) as [Plan, Plan];
  await store.issue(plan('ab'), secrets);
  expect(await store.judge(waiting)).toBe('due');
  await store.issue(waiting, secrets);
  expect([await store.judge(waiting), ...(await signers())]).toEqual(['good', 'a', 'peer a', 'a']);

  expect(await store.judge(moved)).toBe('unusable');
  await store.issue(moved, down);
  expect(await signers()).toEqual(['b', 'peer b', 'b']);
  await store.issue(waiting, down);
  expect(await signers()).toEqual(['a', 'peer a', 'a']);
});

test("a CA that may not name this member's address is found out before its turn, and forgotten with the deploy", async () => {
  await store.issue(plan('ac'), secrets);
  const waiting = plan('ac', { to: 'ca', moved: [] });
  await expect(store.issue(waiting, secrets)).rejects.toThrow(
    /10.0.0.10.*would not work: .*permitted subtree violation/,
  );
  expect([readdirSync(join(directory, 'issued')), await signers()]).toEqual([['a'], ['a', 'peer a', 'a']]);
  expect(await store.judge({ ...waiting, spec: { ...waiting.spec, attempt: 'rollback' } })).toBe('good');
});

test('keys of a CA that the spec has forgotten are removed', async () => {
  await store.issue(plan('a'), secrets);
  await store.issue({ ...plan('b'), spec: { ...spec(), issuers: ISSUERS.slice(1) } }, secrets);
  expect(readdirSync(join(directory, 'issued'))).toEqual(['b']);
});
