import { decide } from '../../../../lib/model/agent/decide';
import type { OperatorRequest } from '../../../../lib/model/state/operator-request';
import { observation, present, record, spec } from '../../examples';

const terms = { volumeId: 'vol-0', revisionFloor: 200, assumedDown: [] };
const restore = { kind: 'restore', ...terms, location: 's3://backups/p/k', version: '3.5.30', confirmed: false };
const snapshot = (...extraKeys: object[]) => ({ kind: 'snapshot', volumeId: 'vol-0', extraKeys });
const changesAt = (location: string) => ({ changes: { location, clusterId: 'c' } });
const refusal = (words: string) => ({ kind: 'answer', answer: { id: 'r1', failure: expect.stringContaining(words) } });

function next(body: object, change: Parameters<typeof observation>[0] = {}) {
  const request = { format: 1, id: 'r1', generation: 1, lifeSeconds: 120, ...body } as OperatorRequest;
  return decide(observation({ request: present(request), ...change }));
}

describe('a snapshot request', () => {
  const provider = { type: 'provider', name: 'mine', bucket: 'state', key: 'uploads/program', environment: {} };
  const age = { type: 'age', recipient: 'age1' };

  test('may add keys, and never a program', () => {
    expect(next(snapshot(age))).toMatchObject({ kind: 'takeSnapshot', extraKeys: [age] });
    expect(next(snapshot(age, provider))).toEqual(refusal('a key provider is a program'));
  });

  test('is refused once, and only by the member that it asks', () => {
    expect(next(snapshot(provider), { note: { answer: { id: 'r1', failure: 'no' } } })).toEqual({ kind: 'idle' });
    expect(next({ ...snapshot(provider), volumeId: 'vol-1' })).toEqual({ kind: 'idle' });
  });
});

describe('a restore request', () => {
  test.each(['s3://backups/p/k', 's3://state/uploads/1.db.zst.age'])('may name %s', (location) => {
    expect(next({ ...restore, location, ...changesAt('s3://state/uploads/1.log') })).toMatchObject({ kind: 'stage' });
  });

  test.each([
    '/var/lib/cdk-etcd/tls/peer.pem',
    'file:///var/lib/cdk-etcd/set-aside',
    's3://other/p/k',
    's3://backups/prod/k',
    's3://backups/',
    's3://state/record.json',
  ])('may not name %s', (location) => {
    expect(next({ ...restore, location })).toEqual(refusal('only from s3://backups/p/ or s3://state/uploads/'));
    expect(next({ ...restore, ...changesAt(location) })).toEqual(refusal('only from s3://state/uploads/'));
  });

  test.each(['3.5.1', '../../../usr'])('may not ask for etcd %s, which the spec lacks', (version) => {
    expect(next({ ...restore, version })).toEqual(refusal('no such release'));
  });

  test.each([-1, 0.5, 2 ** 53, 1e30])(
    'may not have %d as its highest revision, nor may a recovery',
    (revisionFloor) => {
      expect(next({ ...restore, revisionFloor })).toEqual(refusal('is no revision'));
      expect(next({ kind: 'recover', ...terms, disks: ['vol-0'], revisionFloor })).toEqual(refusal('is no revision'));
    },
  );

  test.each(['', 'a b', '../x', 'token', 'retired', spec().attempt])("is ignored if its id is '%s'", (id) => {
    expect(next({ ...restore, id }, { record: present(record({ retiredTokens: ['retired'] })) })).toEqual({
      kind: 'idle',
    });
  });
});

test('an unlock opens the initial data, and nothing else', () => {
  const generation = { number: 1, token: 'token', phase: 'forming', seedVolumeId: 'vol-0', startsFrom: 'initialData' };
  const forming = {
    spec: present({ ...spec(), initialData: { location: 's3://old/prod/', keys: [] } }),
    record: present(record({ generation, members: record().members.slice(0, 1) } as object)),
    service: { state: 'stopped' } as const,
    disk: { hasData: false },
    local: undefined,
    members: undefined,
  };
  const unlock = (location: string) => next({ kind: 'unlock', volumeId: 'vol-0', location, fileKey: 'k' }, forming);

  expect(unlock('s3://old/prod/1.db.zst.age')).toMatchObject({ source: { location: 's3://old/prod/1.db.zst.age' } });
  expect(unlock('/etc/shadow')).toMatchObject({ source: { location: 's3://old/prod/' } });
});
