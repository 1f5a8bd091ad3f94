import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import * as z from 'zod';
import { Secrets } from '../../lib/aws/secrets';
import { StateStore } from '../../lib/aws/state-store';
import { lookUp } from '../../lib/model/known';
import { record } from '../model/examples';
import { withBuckets } from '../support/s3-bucket';

const world = withBuckets();

test('a missing record is absent, but one that cannot be read is unknown', async () => {
  const state = new StateStore(world.bucket);
  expect(await lookUp(state.readRecord())).toEqual({ state: 'absent' });

  for (const [status, code] of [
    [403, 'AccessDenied'],
    [503, 'SlowDown'],
    [404, 'NoSuchBucket'],
  ] as const) {
    const resume = world.sandbox.failRequests(() => true, { status, code });
    expect(await lookUp(state.readRecord())).toMatchObject({ state: 'unknown' });
    resume();
  }
  await world.bucket.write('record.json', { format: 1 });
  expect(await lookUp(state.readRecord())).toMatchObject({
    state: 'unknown',
    reason: expect.stringMatching(/record.json is damaged/),
  });
});

test('the record is created once, and of racing writers one wins', async () => {
  const state = new StateStore(world.bucket);
  await state.createRecord(record());
  await state.createRecord(record({ revision: 1 }));
  const { value, etag, ageSeconds } = (await state.readRecord())!;
  expect(value.revision).toBe(10);
  expect(ageSeconds).toBeGreaterThanOrEqual(0);

  const wins = await Promise.all([11, 12, 13, 14].map((revision) => state.replaceRecord(record({ revision }), etag)));

  expect(wins.filter(Boolean)).toHaveLength(1);
  expect((await state.readRecord())!.value.revision).toBe(11 + wins.indexOf(true));
});

test('listing and emptying go past the first thousand keys', async () => {
  const keys = Array.from({ length: 1001 }, (_, index) => `k/${String(index).padStart(4, '0')}`);
  for (let from = 0; from < keys.length; from += 50) {
    await Promise.all(keys.slice(from, from + 50).map((key) => world.bucket.write(key, {})));
  }
  expect(await world.bucket.keys('k/')).toEqual(keys);
  const before = world.sandbox.calls.length;
  await world.bucket.empty();
  const actions = world.sandbox.calls.slice(before).map(({ action }) => action);
  expect(actions.join()).toBe('ListObjectVersions,ListObjectVersions,DeleteObjects,DeleteObjects,ListObjectVersions');
  expect(await world.bucket.keys('')).toEqual([]);
});

test('a secret is filled once, and never quoted in an error', async () => {
  const client = new SecretsManagerClient(world.sandbox.clientConfig);
  const secrets = new Secrets(client);
  const { ARN } = await client.send(new CreateSecretCommand({ Name: 'ca' }));

  expect(await secrets.fillOnce(ARN!, z.string(), async () => 'first')).toBe('first');
  expect(await secrets.fillOnce(ARN!, z.string(), async () => 'second')).toBe('first');
  await expect(secrets.read(ARN!, z.number())).rejects.toThrow(
    `Secret ${ARN} does not hold the JSON that cdk-etcd wrote`,
  );
});
