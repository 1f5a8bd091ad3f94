import { randomInt } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ClusterProbe } from '../../lib/agent/cluster-probe';
import { issueLeaf } from '../../lib/etcd/certificates';
import { PORTS } from '../../lib/model/layout';
import { LocalEtcd } from '../support/local-etcd';
import { opensslCertificate } from '../support/openssl-ca';

const NAME = 'etcd.example.internal';
const address = `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
const directory = mkdtempSync(join(tmpdir(), 'probe-'));
const [caFile, leafFile] = [join(directory, 'ca.pem'), join(directory, 'leaf.pem')];
const root = opensslCertificate('root');
const intermediate = opensslCertificate('intermediate', { parent: root, kind: 'rsa' });
const ca = intermediate.cert + root.cert;
const probe = new ClusterProbe();
let etcd: LocalEtcd;

function issue(names: string[], ageDays: number) {
  return issueLeaf(
    { ...intermediate, cert: ca },
    { commonName: 'root', names, days: 1 },
    Date.now() - ageDays * 86_400_000,
  );
}

async function serve(ageDays: number): Promise<void> {
  const { cert, key } = await issue([NAME, address], ageDays);
  writeFileSync(leafFile, cert + key);
}

beforeAll(async () => {
  writeFileSync(caFile, intermediate.cert);
  await serve(0);
  const files = [`--trusted-ca-file=${caFile}`, `--cert-file=${leafFile}`, `--key-file=${leafFile}`];
  etcd = await LocalEtcd.start({
    tls: true,
    flags: [`--listen-client-urls=https://${address}:${PORTS.agent}`, ...files],
  });
});
afterAll(async () => {
  probe.client(address).close();
  await etcd.stop();
  rmSync(directory, { recursive: true });
});

test("a chore that began with a certificate that has since expired goes on with the agent's new one", async () => {
  probe.useIdentity(NAME, { ca, ...(await issue([], 2)) });
  const chore = probe.cluster([address], { name: 'etcd' });
  await expect(chore.id()).rejects.toThrow('Cannot reach etcd');

  probe.useIdentity(NAME, { ca, ...(await issue([], 0)) });
  await expect(chore.id().finally(() => chore.close())).resolves.toMatch(/^[0-9a-f]+$/);
});

test("etcd serves a renewed leaf with no restart, and a change of the agent's CAs alone takes effect", async () => {
  const leaf = await issue([], 0);
  probe.useIdentity(NAME, { ca, ...leaf });
  await serve(2);
  expect(await probe.ask([address])).toEqual([]);
  await serve(0);
  expect(await probe.ask([address])).toHaveLength(1);

  probe.useIdentity(NAME, { ca: opensslCertificate('another').cert, ...leaf });
  expect(await probe.ask([address])).toEqual([]);
});
