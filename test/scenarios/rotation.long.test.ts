import { createPrivateKey, X509Certificate } from 'node:crypto';
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { KMS } from '@aws-sdk/client-kms';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import type { Stack } from 'aws-cdk-lib';
import { InstanceType } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { CertificateAuthority } from '../../lib';
import { certificatesIn, type KeyPair } from '../../lib/etcd/certificates';
import { EtcdClient } from '../../lib/etcd/client';
import { PORTS } from '../../lib/model/layout';
import { until } from '../sandbox';
import { opensslCertificate, opensslClient } from '../support/openssl-ca';
import { Story } from '../support/story';
import { knock } from '../support/tls-probe';

const story = new Story();

// A is the generated CA. B is an RSA intermediate, stored as Kubernetes would, under a KMS key of the user's.
const root = opensslCertificate('corp root', { kind: 'p384' });
const corp = opensslCertificate('corp etcd', { kind: 'rsa', parent: root });
const clientOfB = opensslClient(corp);
let clientOfA: KeyPair;
let addresses: string[];
let secrets: SecretsManager;
const arns = { key: '', good: '', mismatched: '' };

function own(stack: Stack, secretCompleteArn = arns.good): CertificateAuthority {
  const encryptionKey = Key.fromKeyArn(stack, 'CaKey', arns.key);
  return CertificateAuthority.fromSecret(
    'corp',
    Secret.fromSecretAttributes(stack, 'Ca', { secretCompleteArn, encryptionKey }),
  );
}
const trustBoth = (stack: Stack) => ({ certificates: { alsoTrust: [own(stack)] } });
const reissue = (stack: Stack) => ({
  certificates: { authority: own(stack), alsoTrust: [CertificateAuthority.generated()] },
});
const dropOld = (stack: Stack) => ({ certificates: { authority: own(stack) } });

const knockAll = (client: KeyPair, port: number = PORTS.client) =>
  Promise.all(addresses.map((address) => knock(address, port, client)));
const letter = (certificate?: X509Certificate) => certificate && (certificate.issuer.includes('corp') ? 'B' : 'A');
const restarts = async () => (await story.steps()).filter((step) => step.includes('stopping etcd')).length;

/** By new connections to every member, and by the client secret. */
async function expectStage(signer: 'A' | 'B', trusted: 'A' | 'AB' | 'B'): Promise<void> {
  await story.untilHealthy();
  for (const [name, client] of Object.entries({ A: clientOfA, B: clientOfB })) {
    const outcomes = (await knockAll(client)).map(({ outcome }) => outcome);
    expect({ name, outcomes }).toEqual({
      name,
      outcomes: Array(3).fill(trusted.includes(name) ? 'admitted' : 'refused'),
    });
  }
  for (const port of [PORTS.client, PORTS.peer]) {
    expect((await knockAll(clientOfB, port)).map(({ served }) => letter(served))).toEqual(Array(3).fill(signer));
  }
  const { ca, cert } = (await story.etcd()).pems;
  expect(letter(new X509Certificate(cert))).toBe(signer);
  expect([...new Set(certificatesIn(ca).map(letter))].sort().join('')).toBe(trusted);
}

/** The writer keeps the secret that it had before `change`, as a client does that has yet to read the new one. */
async function underWrites(change: () => Promise<unknown>): Promise<void> {
  const writer = await story.startWriting();
  const faults = new Set<string>();
  let [watching, longestGapMs] = [true, 0];
  // First, since its synthesis holds this process up.
  const changing = change();
  const watched = (async () => {
    for (let [count, sinceMs] = [0, Date.now()]; watching; await sleep(200)) {
      const [client, peer] = await Promise.all([knockAll(clientOfB), knockAll(clientOfB, PORTS.peer)]);
      const usesB = [...client, ...peer].some(({ served }) => letter(served) === 'B');
      if (usesB && client.some(({ outcome }) => outcome === 'refused')) faults.add('B is used before all trust it');
      if (peer.filter(({ served }) => !served).length > 1) faults.add('two members are down');
      if (peer.some(({ outcome }) => outcome === 'admitted')) faults.add('a client is let in as a peer');
      if (writer.acknowledged.length > count) [count, sinceMs] = [writer.acknowledged.length, Date.now()];
      longestGapMs = Math.max(longestGapMs, Date.now() - sinceMs);
    }
  })();
  await changing.finally(() => (watching = false));
  await watched;
  await story.untilHealthy();
  process.stderr.write(`${writer.acknowledged.length} writes, and at most ${longestGapMs} ms between two\n`);
  expect([...faults]).toEqual([]);
  expect(longestGapMs).toBeLessThan(15_000);
  expect(await writer.lostKeys()).toEqual([]);
}

async function replaceMachine(member: string): Promise<void> {
  const resume = await story.takeOffline(member);
  // A new machine has another address, so no leaf on the volume would do. Here all have the same.
  rmSync(story.onVolume(member, 'tls'), { recursive: true });
  resume();
  await until('it to serve again', async () => (await knockAll(clientOfB)).every(({ served }) => served), 120_000);
}

story.chapter('a cluster starts with a generated CA', async () => {
  secrets = new SecretsManager(story.sandbox.clientConfig);
  arns.key = (await new KMS(story.sandbox.clientConfig).createKey({})).KeyMetadata!.Arn!;
  const pkcs1 = createPrivateKey(corp.key).export({ type: 'pkcs1', format: 'pem' }).toString();
  for (const [Name, key] of [
    ['good', pkcs1],
    ['mismatched', opensslCertificate('other').key],
  ] as const) {
    const SecretString = JSON.stringify({
      'tls.crt': btoa(corp.cert),
      'tls.key': btoa(key),
      'ca.crt': btoa(root.cert),
    });
    arns[Name] = (await secrets.createSecret({ Name, SecretString, KmsKeyId: arns.key })).ARN!;
  }
  await story.deploy();
  const etcd = await story.etcd();
  [clientOfA, addresses] = [etcd.pems, etcd.addresses()];
  await expectStage('A', 'A');
});

story.chapter('a bad CA and a skipped stage are refused, and nothing restarts', async () => {
  const before = await restarts();
  const bad = await story.tryDeploy((stack) => ({ certificates: { alsoTrust: [own(stack, arns.mismatched)] } }));
  expect(bad.output).toContain("Cannot use the CA 'corp': the key in the entry tls.key does not match");
  expect((await story.tryDeploy(dropOld)).output).toContain("The CA 'corp' cannot sign until every member trusts it");
  expect(story.sandbox.lambdaLogs()).not.toContain('PRIVATE KEY');
  expect(await restarts()).toBe(before);
  await expectStage('A', 'A');
});

story.fullRunChapter('trusting both is rolled back', async () => {
  await underWrites(() => story.deployAndFailAfterGate(trustBoth, 'forward'));
  await expectStage('A', 'A');
});

story.chapter('both are trusted, and what then becomes of the original secret does no harm', async () => {
  await underWrites(() => story.deploy(trustBoth));
  await secrets.putSecretValue({ SecretId: arns.good, SecretString: 'overwritten' });
  await replaceMachine('a-1');
  await expectStage('A', 'AB');
});

story.chapter('the old CA cannot be dropped yet, nor its name given to another', async () => {
  expect((await story.tryDeploy(dropOld)).output).toContain("The CA 'default' cannot be dropped");
  const renamed = await story.tryDeploy({ certificates: { alsoTrust: [CertificateAuthority.generated('corp')] } });
  expect(renamed.output).toContain("The name 'corp' stands for another CA");
});

story.fullRunChapter('reissuing is rolled back', async () => {
  await underWrites(() => story.deployAndFailAfterGate(reissue, 'reverse'));
  await expectStage('A', 'AB');
});

story.chapter('the new CA signs', async () => {
  await underWrites(() => story.deploy(reissue));
  await replaceMachine('a-2');
  await expectStage('B', 'AB');
});

story.fullRunChapter('dropping the old CA is rolled back', async () => {
  await underWrites(() => story.deployAndFailAfterGate(dropOld, 'reverse'));
  await expectStage('B', 'AB');
});

story.chapter('the old CA is dropped, in a deploy that also replaces every machine', async () => {
  const nodeGroups = [{ name: 'a', instanceType: new InstanceType('m6i.xlarge') }];
  await underWrites(() => story.deploy((stack) => ({ ...dropOld(stack), nodeGroups })));
  await expectStage('B', 'B');
});

story.chapter('trusting the root is enough for a client, and being signed by it is not', async () => {
  const sibling = opensslCertificate('corp web', { parent: root });
  const { cert, key } = opensslClient(sibling);
  for (const stranger of [opensslClient(root), { cert: cert + sibling.cert + root.cert, key }]) {
    expect((await knockAll(stranger)).map(({ outcome }) => outcome)).toEqual(Array(3).fill('refused'));
  }
  const tls = { ...clientOfB, ca: root.cert, serverName: (await story.etcd()).dnsName };
  const client = new EtcdClient({ url: `https://${addresses[0]}:${PORTS.client}`, tls });
  await client.quorumRead().finally(() => client.close());
});
