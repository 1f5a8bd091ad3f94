import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { StateStore } from '../../lib/aws/state-store';
import { createAuthority, endOf, issueLeaf } from '../../lib/etcd/certificates';
import { spec } from '../model/examples';
import { BUNDLES, run } from '../support/run';
import { withBuckets } from '../support/s3-bucket';

const DAY = 86_400_000;
const world = withBuckets();

/** A cluster's secrets, with a CA that has this many days left. Client certificates last 90. */
async function deployed(daysLeft: number) {
  const secrets = new SecretsManager(world.sandbox.clientConfig);
  const create = async (name: string, value?: object) =>
    (await secrets.createSecret({ Name: `${world.bucket.name}-${name}`, SecretString: value && JSON.stringify(value) }))
      .ARN!;
  const [peer, authority] = [
    await createAuthority('peer'),
    await createAuthority('CA', Date.now() + (daysLeft - 20 * 365) * DAY),
  ];
  const arns = { peerSecretArn: await create('peer', peer), clientSecretArn: await create('ca', authority) };
  const credentialsArn = await create('client');
  const issuers = [
    { name: 'default', ...arns, peerCa: peer.cert, clientChain: authority.cert, admitted: authority.cert },
  ];
  const event = JSON.stringify({ renew: { bucket: world.bucket.name, credentialsArn } });
  const script =
    'require(process.argv[1]).handler(JSON.parse(process.argv[2])).catch((e) => { console.error(e.message); process.exit(1); })';
  return {
    writeSpec: () =>
      new StateStore(world.bucket).writeSpec({
        ...spec(),
        authorities: { ...arns, credentialsArn, clientDays: 90 },
        issuers,
      }),
    /** Runs the shipped bundle as the schedule would. */
    renew: () => run(process.execPath, ['-e', script, join(BUNDLES, 'handlers/index.js'), event], world.sandbox.env),
    async age(days: number) {
      const leaf = await issueLeaf(authority, { commonName: 'client', names: [], days: 90 }, Date.now() - days * DAY);
      await secrets.putSecretValue({
        SecretId: credentialsArn,
        SecretString: JSON.stringify({ ca: authority.cert, ...leaf }),
      });
    },
    async read() {
      const { SecretString, VersionId } = await secrets.getSecretValue({ SecretId: credentialsArn });
      const { cert } = JSON.parse(SecretString!);
      return { VersionId, daysLeft: Math.round((endOf(new X509Certificate(cert)) - Date.now()) / DAY) };
    },
    overwritePeerCa: () =>
      secrets.putSecretValue({ SecretId: arns.peerSecretArn, SecretString: JSON.stringify(authority) }),
  };
}

test('the client secret is renewed with a third left, and a CA that a new machine could not use is reported at once', async () => {
  const cluster = await deployed(1000);
  await cluster.writeSpec();
  await cluster.age(61);
  expect(await cluster.renew()).toMatchObject({ code: 0 });
  const renewed = await cluster.read();
  expect(renewed.daysLeft).toBe(90);

  await cluster.overwritePeerCa();
  expect(await cluster.renew()).toMatchObject({ code: 1, stderr: expect.stringMatching(/no longer holds the CA/) });
  expect(await cluster.read()).toEqual(renewed);
});

test('near the end of the CA every run fails, and the secret is renewed once', async () => {
  const cluster = await deployed(20);
  await cluster.writeSpec();
  await cluster.age(80);
  const failure = { code: 1, stderr: expect.stringMatching(/The CA 'CN=CA' expires at .* Rotate it/) };
  expect(await cluster.renew()).toMatchObject(failure);
  const last = await cluster.read();
  expect(await cluster.renew()).toMatchObject(failure);
  expect(await cluster.read()).toEqual({ ...last, daysLeft: 20 });
});

test('a missing spec is a failure, except before the first deploy has got that far', async () => {
  const cluster = await deployed(1000);
  expect(await cluster.renew()).toMatchObject({ code: 0 });
  await cluster.age(0);
  expect(await cluster.renew()).toMatchObject({ code: 1, stderr: expect.stringContaining('spec.json is missing') });
});
