import { decide } from '../../../../lib/model/agent/decide';
import { hasLatestDisk, highestRevision, vouchedVolumes, whyTooNew } from '../../../../lib/model/restore/rebuild';
import { bumpFor } from '../../../../lib/model/restore/revision-bump';
import type { OperatorRequest } from '../../../../lib/model/state/operator-request';
import type { ClusterRecord, Restore } from '../../../../lib/model/state/record';
import { identity, member, observation, present, record, reports, spec, status } from '../../examples';

type Changes = NonNullable<Parameters<typeof observation>[0]>;
const next = (change: Changes) => decide(observation(change));

const terms = { version: '3.5.30', revisionFloor: 200, assumedDown: [] };
const staged = { token: 'r1', source: 's3://backups/p/k', sha256: 'f', revision: 100, firstRevision: 1_000_000_200 };
const isStaged = { disk: { hasStaging: true, staged } };
const holding = (version?: number) => ({
  disk: { hasStaging: true, staged: { ...staged, access: { differences: [], keptFor: 'age1', version } } },
});
const down = { service: { state: 'stopped' }, local: undefined, members: undefined } as const;
const asking = (body: object) => ({
  request: present({ format: 1, id: 'r1', generation: 1, lifeSeconds: 120, ...body } as OperatorRequest),
});
const toRestore = (change = {}) =>
  asking({ kind: 'restore', volumeId: 'vol-0', location: 's3://backups/p/k', confirmed: true, ...terms, ...change });
const fencing = (change: Partial<Restore>) => ({
  record: present(
    record({ restore: { id: 'r1', candidates: ['vol-0'], fromDisks: false, fenced: [], ...terms, ...change } }),
  ),
});

describe('a restore', () => {
  test('stages first, and fences only what is staged and confirmed', () => {
    expect(next(toRestore())).toMatchObject({ kind: 'stage', token: 'r1' });
    expect(next({ ...toRestore({ confirmed: false }), ...isStaged })).toEqual({ kind: 'idle' });
    expect(next({ ...toRestore(), note: { answer: { id: 'r1', failure: 'damaged' } } })).toEqual({ kind: 'idle' });
    expect(next({ ...toRestore(), ...isStaged })).toMatchObject({ record: { restore: { id: 'r1' } } });
  });

  test('never uses what was staged for another request', () => {
    expect(next({ ...toRestore({ id: 'r2' }), ...isStaged })).toMatchObject({ kind: 'stage', token: 'r2' });
  });

  test('is acted on once, and only in the generation that the operator saw', () => {
    expect(next(toRestore({ generation: 0 }))).toEqual({ kind: 'idle' });
    expect(next({ ...toRestore(), record: present(record({ abandoned: { id: 'r1', reason: '' } })) })).toEqual({
      kind: 'idle',
    });
  });

  test('keeps what it staged while the request cannot be read', () => {
    expect(next({ ...isStaged, request: { state: 'unknown', reason: '503' } })).toEqual({ kind: 'idle' });
    expect(next(isStaged)).toEqual({ kind: 'discardStaged' });
  });

  test('has the fence on the volume before a member stops, and there it holds with S3 down', () => {
    const { record: fenced } = fencing({});
    expect(next({ record: fenced, note: { record: record() } })).toMatchObject({ kind: 'remember' });
    expect(next({ record: fenced })).toMatchObject({ kind: 'stopEtcd' });
    const unknown = { state: 'unknown', reason: '503' } as const;
    expect(next({ ...down, record: unknown, note: { record: fenced.value } })).toMatchObject({ kind: 'wait' });
  });

  test('begins a generation only once the rest can have no quorum', () => {
    const own = { volumeId: 'vol-0', revision: 100 };
    const after = (change: Partial<Restore>) => next({ ...down, ...isStaged, ...fencing(change) });
    const begun = { record: { generation: { number: 2, token: 'r1', phase: 'forming' }, retiredTokens: ['token'] } };

    expect(after({ fenced: [own] })).toEqual({ kind: 'wait', reason: 'a-1, a-2 to stop for the restore' });
    expect(after({ fenced: [own, { volumeId: 'vol-2' }] })).toMatchObject(begun);
    expect(after({ fenced: [own], assumedDown: ['vol-1'] })).toMatchObject(begun);
  });

  test('fences only while CloudFormation says that no deploy is under way, and none has come since it was asked for', () => {
    const refused = (failure: RegExp) => ({
      kind: 'answer',
      answer: { id: 'r1', failure: expect.stringMatching(failure) },
    });
    const toRecover = (change = {}) => ({
      ...asking({ kind: 'recover', disks: ['vol-0'], ...terms, ...change }),
      members: undefined,
    });
    for (const asked of [(change = {}) => ({ ...toRestore(change), ...isStaged }), toRecover]) {
      expect(next({ ...asked(), stackStatus: 'UPDATE_IN_PROGRESS' })).toEqual(refused(/deploy is under way/));
      expect(next(asked({ attempt: 'an earlier one' }))).toEqual(refused(/deploy has changed the cluster/));
      expect(next({ ...asked(), stackStatus: undefined })).toMatchObject({ kind: 'wait' });
      expect(next(asked({ attempt: spec().attempt }))).toMatchObject({ record: { restore: { id: 'r1' } } });
    }
  });

  test("keeps the cluster's access unless it is asked not to", () => {
    expect(next(toRestore())).toMatchObject({ access: { keeps: true, hasOwn: true } });
    expect(next(toRestore({ restoresAccess: true }))).toMatchObject({ access: { keeps: false } });
    expect(next({ ...toRestore(), ...holding(4) })).toMatchObject({ record: { restore: { keepsAccessFor: 'age1' } } });
  });

  test('takes the last access that any fenced member had, and never begins with none', () => {
    const [earlier, later] = [6, 8].map((version) => ({ version, sealed: `version ${version}` }));
    const kept = { keepsAccessFor: 'age1', candidates: ['vol-1'] };
    for (const [own, theirs] of [
      [earlier, later],
      [later, earlier],
    ]) {
      expect(next({ ...down, access: own, ...fencing({ ...kept, access: theirs }) })).toMatchObject({
        record: { restore: { access: later } },
      });
    }

    const fenced = [{ volumeId: 'vol-0', revision: 100 }, { volumeId: 'vol-2' }];
    const seed = (version: number | undefined, access?: Restore['access']) =>
      next({ ...down, ...holding(version), ...fencing({ keepsAccessFor: 'age1', fenced, access }) });
    expect(seed(6, later)).toEqual({ kind: 'keepAccess', access: later });
    expect([seed(8, later), seed(8, earlier), seed(0)]).toMatchObject(
      Array(3).fill({ record: { generation: { number: 2 } } }),
    );
    expect(seed(undefined)).toMatchObject({
      record: { abandoned: { reason: expect.stringContaining('--restore-access') } },
    });
  });

  test('never seeds empty, if what it staged has gone', () => {
    const generation = {
      number: 2,
      token: 'r1',
      phase: 'forming',
      seedVolumeId: 'vol-0',
      startsFrom: 'restore',
    } as const;
    const seeding = { ...down, record: present(record({ generation })), disk: { hasData: false } };
    expect(next(seeding)).toMatchObject({ kind: 'blocked' });
  });

  test('is not undone by putting an old record back', () => {
    const seen: ClusterRecord = record({
      revision: 20,
      retiredTokens: ['token'],
      generation: { ...record().generation!, token: 'r1' },
    });
    expect(next({ note: { record: seen, dataToken: 'r1' } })).toMatchObject({
      reason: expect.stringContaining('older'),
    });
  });

  test('raises the revision past any that was seen, also when the same snapshot comes back twice', () => {
    const first = 100 + bumpFor(100, 200);
    const generation = { ...record().generation!, origin: { ...staged, firstRevision: first } };
    const floor = highestRevision({ members: [], record: record({ generation }), reports: reports() });
    expect(first).toBeGreaterThan(200);
    expect(100 + bumpFor(100, floor)).toBeGreaterThan(first);
  });
});

describe('a recovery', () => {
  const disks = (...fenced: Restore['fenced']) => ({
    ...down,
    ...isStaged,
    ...fencing({ fromDisks: true, candidates: ['vol-0', 'vol-1'], fenced }),
  });
  const offer = (index: number, revision?: number) => ({ volumeId: `vol-${index}`, revision });

  test('waits for every surviving disk, and takes the most advanced', () => {
    expect(next(disks(offer(0, 100), offer(2)))).toEqual({ kind: 'wait', reason: 'a-1 to stop for the restore' });
    expect(next(disks(offer(0, 100), offer(1, 101)))).toMatchObject({
      reason: expect.stringContaining('another member'),
    });
    expect(next(disks(offer(1, 99), offer(0, 100)))).toMatchObject({
      record: { generation: { seedVolumeId: 'vol-0' } },
    });
  });

  test('lifts the fence if a disk cannot be read, since that may be the most advanced', () => {
    expect(next(disks(offer(0, 100), { ...offer(1), failure: 'a-1: damaged' }))).toMatchObject({
      record: { restore: undefined, generation: { number: 1 }, abandoned: { id: 'r1' } },
    });
  });

  test('reads the disks with the newer etcd, if an upgrade had reached every member', () => {
    const moved = ['vol-0', 'vol-1', 'vol-2'];
    const to = { version: '3.6.14', settings: spec().settings };
    const roll = {
      attempt: 'attempt',
      to,
      kind: 'minor' as const,
      needs: [],
      prepared: moved,
      moved,
      mayHaveRisen: true,
    };
    const step = next({
      ...asking({ kind: 'recover', disks: ['vol-0'], ...terms }),
      record: present(record({ roll })),
      members: undefined,
      disk: { installedVersions: ['3.6.14'] },
      note: { started: { ...to, acceptsClients: true } },
    });
    expect(step).toMatchObject({ record: { restore: { version: '3.6.14' } } });
  });

  test("fences a member with another cluster's data, and takes nothing from it", () => {
    expect(next({ ...disks(), disk: {}, note: { dataToken: 'foreign' } })).toMatchObject({
      record: { restore: { fenced: [{ volumeId: 'vol-0', revision: undefined }] } },
    });
  });

  test('is given up if the quorum is back, and never begins unasked', () => {
    expect(next(asking({ kind: 'recover', disks: ['vol-0'], ...terms }))).toMatchObject({
      record: { abandoned: { id: 'r1' } },
    });
    expect(next({ members: undefined })).toEqual({ kind: 'wait', reason: 'a quorum' });
  });
});

test('a snapshot from a newer minor is refused', () => {
  const from = (etcdVersion: string) => whyTooNew('k', etcdVersion, '3.5.16');
  expect([from('3.4.23'), from('3.5.30'), from('3.6.0')]).toEqual([
    undefined,
    undefined,
    expect.stringContaining('3.6.0'),
  ]);
});

test('misaddressed members are repaired in turn, even if they are most of the cluster', () => {
  const claim = { member: 'a-0', volumeId: 'vol-0', purpose: 'repair its address' };
  const holding = { record: present(record({ claim })) };
  const members = [member(0, { healthy: false }), member(1), member(2, { healthy: false })];
  const service = { state: 'running', misaddressed: true } as const;
  expect(next({ ...holding, service, local: undefined, members })).toMatchObject({ kind: 'stopEtcd' });
  expect(next({ ...holding, members: undefined })).toMatchObject({ record: { claim: undefined } });
});

test('an operator must vouch for silent members that could have a quorum between them', () => {
  const view = (...indexes: number[]) => ({
    members: spec().members,
    record: record(),
    reports: reports(...indexes.map((index) => status(index, { volume: 'mounted' }))),
  });
  expect(vouchedVolumes(view(0, 1), [])).toEqual([]);
  expect(() => vouchedVolumes(view(0), [])).toThrow(/--assume-down a-1,a-2\.$/);
  expect(vouchedVolumes(view(0), ['a-0', 'a-1'])).toEqual(['vol-1']);
  expect(() => vouchedVolumes(view(0), ['a1'])).toThrow(/a1 is not a member/);
});

describe('a damaged member', () => {
  const crashing = (reason: string, members: Changes['members'], change: Partial<ClusterRecord> = {}) =>
    next({
      service: { state: 'crashing', reason, forSeconds: 20 },
      local: undefined,
      members,
      record: present(record({ claim: { member: 'a-0', volumeId: identity(0).volumeId, purpose: 'heal' }, ...change })),
    });
  const others = [member(0, { healthy: false }), member(1), member(2)];

  test('is removed, to join again, only if the rest have a quorum', () => {
    expect(crashing('walpb: crc mismatch', others)).toMatchObject({ kind: 'removeMember', memberId: 'id0' });
    expect(crashing('walpb: crc mismatch', undefined)).not.toMatchObject({ kind: 'removeMember' });
  });

  test('heals during a roll that has not moved it, since the others cannot go back until it has', () => {
    const to = { version: '3.5.33', settings: spec().settings };
    const roll = { attempt: 'earlier', to, kind: 'patch' as const, needs: [], prepared: [], moved: ['vol-1'] };
    expect(crashing('walpb: crc mismatch', others, { roll })).toMatchObject({ kind: 'removeMember', memberId: 'id0' });
  });

  test.each([
    'write /var/lib/cdk-etcd/data/member/wal/0.tmp: no space left on device',
    'open data/member/snap/db: permission denied',
    'bind: address already in use',
  ])('is not what %j means', (reason) => expect(crashing(reason, others)).not.toMatchObject({ kind: 'removeMember' }));
});

test('a disk has the latest changes for sure only if the others are no quorum', () => {
  const having = (...indexes: number[]) => ({
    members: spec().members,
    record: record(),
    reports: reports(...[0, 1, 2].map((index) => status(index, { hasData: indexes.includes(index) }))),
  });
  expect([having(), having(2), having(0, 2)].map(hasLatestDisk)).toEqual([false, false, true]);
});

test('a seed that comes after the other founders have formed the cluster takes its place among them', () => {
  const founded = { ...staged, founders: ['vol-0', 'vol-1', 'vol-2'] };
  const generation = { ...record().generation!, token: 'r1', startsFrom: 'restore', origin: founded } as const;
  const members = record().members.map((each, index) => ({ ...each, joined: true, rejoining: index === 0 }));
  const late = { ...down, disk: { hasData: false, hasStaging: true, staged: founded } };

  expect(next({ ...late, record: present(record({ generation, members })) })).toEqual({
    kind: 'adoptStaged',
    token: 'r1',
  });
});
