import { X509Certificate } from 'node:crypto';
import { createAuthority, issueLeaf, judgeLeaf } from '../../lib/etcd/certificates';

const DAY = 86_400_000;
const NOW = Date.UTC(2027, 0, 1);
const NAMES = ['etcd.example.internal', '10.0.0.10'];
const [SERVER_AUTH, CLIENT_AUTH] = ['1.3.6.1.5.5.7.3.1', '1.3.6.1.5.5.7.3.2'];

async function issue(names = NAMES) {
  const authority = await createAuthority('CA', NOW);
  return { ca: authority.cert, ...(await issueLeaf(authority, { commonName: 'a-0', names, days: 90 }, NOW)) };
}

test('a leaf with names can serve and dial, and one without can only dial', async () => {
  const [server, client] = [new X509Certificate((await issue()).cert), new X509Certificate((await issue([])).cert)];
  expect(server).toMatchObject({ ca: false, keyUsage: [SERVER_AUTH, CLIENT_AUTH] });
  expect(server.subjectAltName).toBe('DNS:etcd.example.internal, IP Address:10.0.0.10');
  expect(client).toMatchObject({ ca: false, keyUsage: [CLIENT_AUTH], subjectAltName: undefined });
});

test('a leaf is good, then due, then unusable', async () => {
  const leaf = await issue();
  const verdicts = [-2, -0.5, 59, 60, 89, 90].map((days) => judgeLeaf(leaf, NAMES, NOW + days * DAY));
  expect(verdicts).toEqual(['unusable', 'good', 'good', 'due', 'due', 'unusable']);
});

test('a leaf is unusable with a name missing, or with the wrong key or CA, or cut short', async () => {
  const [leaf, other] = [await issue(), await issue()];
  expect(judgeLeaf(leaf, [...NAMES, '10.0.0.99'], NOW)).toBe('unusable');
  for (const change of [{ key: other.key }, { ca: other.ca }, { cert: leaf.cert.slice(0, 200) }]) {
    expect(judgeLeaf({ ...leaf, ...change }, NAMES, NOW)).toBe('unusable');
  }
});
