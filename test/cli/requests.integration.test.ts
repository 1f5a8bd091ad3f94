import { PutObjectCommand } from '@aws-sdk/client-s3';
import { StateStore } from '../../lib/aws/state-store';
import type { FoundCluster } from '../../lib/cli/cluster/find';
import { PlacedRequest } from '../../lib/cli/cluster/requests';
import { STATE_KEYS } from '../../lib/model/layout';
import { record } from '../model/examples';
import { withBuckets } from '../support/s3-bucket';

const world = withBuckets();
const envelope = { format: 1, id: 'earlier', generation: 1 };

const seenByAgents = () => new StateStore(world.bucket).readRequest();

/** Places a request, and returns what the agents saw while it stood. */
function place() {
  const cluster = { state: new StateStore(world.bucket) } as FoundCluster;
  const view = { members: [], record: record(), reports: new Map() };
  return PlacedRequest.during(cluster, view, { kind: 'replace', volumeId: 'vol-1' }, seenByAgents);
}

test.each([
  ['of an unknown kind', { ...envelope, kind: 'promote' }],
  ['of a known kind with a bad body', { ...envelope, kind: 'snapshot', volumeId: 7 }],
  ['that has nothing but its life', {}],
])('an expired request %s is absent, and is replaced', async (_, request) => {
  await world.bucket.write(STATE_KEYS.request, { ...request, lifeSeconds: 0 });
  expect(await seenByAgents()).toBeUndefined();
  expect(await place()).toMatchObject({ kind: 'replace' });
});

test('agents pass over a live request of an unknown kind, and the CLI waits its turn', async () => {
  const request = { ...envelope, kind: 'promote', lifeSeconds: 600 };
  await world.bucket.write(STATE_KEYS.request, request);
  expect(await seenByAgents()).toBeUndefined();
  await expect(place()).rejects.toThrow(
    'A promote request is under way. If its command has died, it lapses within 600 s.',
  );
  expect(JSON.parse((await world.bucket.readText(STATE_KEYS.request))!.value)).toEqual(request);
});

test('an unknown kind cannot drive or flood the terminal', async () => {
  await world.bucket.write(STATE_KEYS.request, { ...envelope, kind: `\x1b[2J\n${'x'.repeat(500)}`, lifeSeconds: 600 });
  await expect(place()).rejects.toThrow(/^A [\x21-\x7e]{1,40} request is under way/);
});

test.each([
  ['a known kind with a bad body', JSON.stringify({ ...envelope, kind: 'snapshot', volumeId: 7, lifeSeconds: 600 })],
  ['no kind', JSON.stringify({ ...envelope, lifeSeconds: 600 })],
  ['no JSON', '{"kind'],
])('a live request with %s is damaged', async (_, Body) => {
  await world.s3.send(new PutObjectCommand({ Bucket: world.bucket.name, Key: STATE_KEYS.request, Body }));
  await expect(seenByAgents()).rejects.toThrow(/request.json is damaged/);
  await expect(place()).rejects.toThrow(/request.json is damaged/);
});
