import fc from 'fast-check';
import { decide } from '../../../../lib/model/agent/decide';
import type { Step } from '../../../../lib/model/agent/decide/step';
import { etcdStatus, identity, member, observation, present, record, spec } from '../../examples';

const unknown = { state: 'unknown', reason: 'Access Denied' } as const;
const absent = { state: 'absent' } as const;
const stopped = { service: { state: 'stopped' }, local: undefined } as const;
const empty = { ...stopped, disk: { hasData: false } };
const claimOf = (index: number) => ({ member: `a-${index}`, volumeId: `vol-${index}`, purpose: 'restart' });
const claimed = (index: number, change = {}) => present(record({ claim: claimOf(index), ...change }));
const enrolled = (...joined: boolean[]) => joined.map((each, index) => ({ ...identity(index), joined: each }));
const waits = (reason: RegExp) => ({ kind: 'wait', reason: expect.stringMatching(reason) });
const isBlocked = (reason: RegExp) => ({ kind: 'blocked', reason: expect.stringMatching(reason) });
const records = (change: object) => ({ kind: 'writeRecord', record: { revision: 11, ...change } });
const next = (change: Parameters<typeof observation>[0]) => decide(observation(change));

test('a healthy member does nothing', () => {
  expect(next({})).toEqual({ kind: 'idle' });
});

test('a learner that never started is removed if neither the spec nor the record knows it', () => {
  const members = [0, 1, 2].map((index) => member(index)).concat(member(3, { name: '', isLearner: true }));
  expect(next({ members })).toMatchObject({ kind: 'removeMember', memberId: 'id3' });
  expect(next({ members, spec: present(spec([0, 1, 2, 3])) })).toEqual({ kind: 'idle' });
});

describe('the volume', () => {
  const blank = { volume: { state: 'blank' } } as const;

  test('is formatted when it is blank and the record has never seen it', () => {
    expect(next({ ...blank, record: present(record({ members: [] })) })).toEqual({
      kind: 'formatVolume',
      volumeId: 'vol-0',
    });
  });

  test('grows before etcd starts only if it is full, and never before etcd stops', () => {
    const larger = { volume: { state: 'mounted', canGrow: true } } as const;
    const full = { ...larger, disk: { freeBytes: 4096 } };

    expect(next({ ...full, ...stopped })).toEqual({ kind: 'growVolume', volumeId: 'vol-0' });
    expect(next({ ...larger, ...stopped })).toMatchObject({ kind: 'startEtcd' });
    const { token } = record().generation!;
    expect(next({ ...full, record: present(record({ retiredTokens: [token] })) })).toMatchObject({ kind: 'stopEtcd' });
  });

  test('is not formatted when it reads as blank but has been used', () => {
    expect(next(blank)).toEqual(isBlocked(/vol-0 reads as blank but has held data/));
  });

  test('is not formatted once its member has left, and the record has forgotten it', () => {
    const left = { spec: present(spec([1, 2])), record: present(record({ members: [] })) };
    expect(next({ ...blank, ...left })).toEqual(waits(/CloudFormation to delete/));
  });

  test.each([unknown, absent])('is not formatted while the record is $state', (known) => {
    expect(next({ ...blank, record: known })).toEqual(waits(/the record/));
  });

  test('is not formatted when it holds something else', () => {
    expect(next({ volume: { state: 'unrecognised', detail: 'ext4' } })).toEqual(isBlocked(/not blank \(ext4\)/));
  });

  test('is recorded as used before etcd ever starts on it', () => {
    expect(next({ ...empty, record: present(record({ members: [] })) })).toMatchObject(
      records({ members: enrolled(false) }),
    );
  });
});

describe('seeding', () => {
  const unseeded = { ...empty, members: undefined, answeringPeers: [], gateOpen: true };
  const fresh = (generation?: object) =>
    present(
      record({ members: enrolled(false, false), generation: generation && { ...record().generation!, ...generation } }),
    );

  test('takes a claim with a fresh token first', () => {
    const generation = { number: 1, token: 'fresh', phase: 'forming', seedVolumeId: 'vol-0' };
    expect(next({ ...unseeded, record: fresh() })).toMatchObject(records({ generation }));
  });

  test('waits for the gate, and while any peer has an etcd', () => {
    expect(next({ ...unseeded, record: fresh(), gateOpen: false })).toEqual(waits(/gate/));
    expect(next({ ...unseeded, record: fresh(), answeringPeers: ['10.0.0.11'] })).toEqual(waits(/10.0.0.11/));
  });

  test('starts etcd closed to clients', () => {
    expect(next({ ...unseeded, record: fresh({ phase: 'forming', clusterId: undefined }) })).toMatchObject({
      kind: 'startEtcd',
      config: { acceptsClients: false },
      bootstrap: { state: 'new', token: 'token', peers: [{ name: 'a-0', peerUrl: 'https://10.0.0.10:2380' }] },
    });
  });

  test('drops its flags before the record lets anyone join', () => {
    const forming = { record: fresh({ phase: 'forming', clusterId: undefined }), members: [member(0)] };
    const startedBy = (step: Step) => ({ note: { started: step.kind === 'startEtcd' && step.config } });
    expect(next({ ...forming, ...startedBy(next({ ...unseeded, ...forming })) })).toMatchObject({ kind: 'stopEtcd' });
    const restart = next({ ...forming, ...stopped });
    expect(restart).not.toHaveProperty('bootstrap');
    expect(next({ ...forming, ...startedBy(restart) })).toMatchObject(records({ generation: { clusterId: 'c1' } }));
  });

  test('is left to the member that holds the claim', () => {
    const theirs = fresh({ phase: 'forming', clusterId: undefined, seedVolumeId: 'vol-1' });
    expect(next({ ...unseeded, record: theirs })).toEqual(waits(/another member to seed/));
  });

  test('never happens twice, even for the seed with no data and no peer in sight', () => {
    expect(next(unseeded)).toEqual(waits(/a quorum/));
  });

  test('ends only when every member is a voter', () => {
    const forming = { ...record().generation!, phase: 'forming' } as const;
    const note = { started: { version: '3.5.30', settings: record().settings, acceptsClients: false } };
    expect(
      next({ note, record: present(record({ generation: forming, members: enrolled(true, true, false) })) }),
    ).toEqual({ kind: 'idle' });
    expect(next({ note, record: present(record({ generation: forming })) })).toMatchObject(
      records({ generation: { phase: 'live' } }),
    );
  });
});

describe('joining', () => {
  const others = [member(1), member(2)];
  const newcomer = { members: enrolled(false, true, true) };
  const learner = member(0, { isLearner: true, healthy: false });

  test('goes claim, learner, start, promote, record', () => {
    const joining = { gateOpen: true, record: claimed(0, newcomer) };
    expect(next({ ...empty, ...joining, record: present(record(newcomer)), members: others })).toMatchObject(
      records({ claim: { volumeId: 'vol-0', purpose: 'join' } }),
    );
    expect(next({ ...empty, ...joining, members: others })).toEqual({ kind: 'addLearner' });
    expect(next({ ...empty, ...joining, members: [{ ...learner, name: '' }, ...others] })).toMatchObject({
      kind: 'startEtcd',
      bootstrap: { state: 'existing', peers: [{ name: 'a-0' }, { name: 'a-1' }, { name: 'a-2' }] },
    });
    expect(next({ ...joining, members: [learner, ...others] })).toEqual({ kind: 'promoteLearner', memberId: 'id0' });
    expect(next(joining)).toMatchObject(records({ claim: undefined, members: enrolled(true, true, true) }));
  });

  test('waits for the gate, unless the member is healing', () => {
    expect(next({ ...empty, members: others, record: present(record(newcomer)) })).toEqual(waits(/gate/));
    expect(next({ ...empty, members: others, record: claimed(0) })).toEqual({ kind: 'addLearner' });
  });

  test('gives the claim back while a voter is down, since that voter may need it', () => {
    const members = [member(1), member(2, { healthy: false })];
    expect(next({ ...empty, members, record: claimed(0) })).toMatchObject(records({ claim: undefined }));
  });

  test('a voter with no data is removed, and never restarted under its old id', () => {
    const members = [member(0, { healthy: false }), ...others];
    expect(next({ ...empty, members, record: claimed(0) })).toMatchObject({ kind: 'removeMember', memberId: 'id0' });
  });

  test('an etcd that cannot start leaves no learner and no claim, and says why', () => {
    const crashing = {
      local: undefined,
      service: { state: 'crashing', reason: 'etcd exits: no', forSeconds: 1 },
    } as const;
    expect(next({ ...crashing, members: [learner, ...others] })).toMatchObject({
      kind: 'removeMember',
      memberId: 'id0',
    });
    expect(next({ ...crashing, members: others, record: claimed(0) })).toMatchObject(records({ claim: undefined }));
    expect(next({ ...crashing, members: others })).toEqual({ kind: 'blocked', reason: 'etcd exits: no' });
  });

  test('a voter that keeps crashing is left alone until its data is cleared away, and then joins again', () => {
    const service = { state: 'crashing', reason: 'etcd exits: address already in use', forSeconds: 999 } as const;
    const crashing = { service, local: undefined, members: [member(0, { healthy: false }), ...others] };
    expect(next(crashing)).toMatchObject({ kind: 'blocked' });
    expect(next({ ...crashing, disk: { hasData: false } })).toMatchObject({ kind: 'stopEtcd' });
  });

  test('a member that someone removed stops, and sets its data aside', () => {
    expect(next({ members: others })).toMatchObject({ kind: 'stopEtcd' });
    expect(next({ ...stopped, members: others })).toMatchObject({ kind: 'setDataAside' });
  });
});

describe('restarting', () => {
  const outdated = {
    gateOpen: true,
    note: { started: { version: '3.5.30', settings: record().settings, acceptsClients: false } },
  };

  test('needs the claim', () => {
    expect(next(outdated)).toMatchObject(records({ claim: claimOf(0) }));
    expect(next({ ...outdated, record: claimed(1) })).toEqual(waits(/a-1 to restart/));
    expect(next({ ...outdated, record: claimed(0) })).toMatchObject({ kind: 'stopEtcd' });
  });

  test('does not happen if the rest would lose quorum', () => {
    const members = [member(0), member(1), member(2, { healthy: false })];
    expect(next({ ...outdated, members })).toEqual(waits(/enough healthy voters/));
    expect(next({ ...outdated, members, record: claimed(0) })).toMatchObject(records({ claim: undefined }));
  });

  test('does not happen while CloudFormation may be replacing machines', () => {
    expect(next({ ...outdated, gateOpen: false })).toEqual({ kind: 'idle' });
  });

  test('starts the version in the record, whatever the spec says', () => {
    const step = next({ ...stopped, spec: present({ ...spec(), version: '3.4.45' }) });
    expect(step).toEqual({ kind: 'startEtcd', config: expect.objectContaining({ version: '3.5.30' }) });
  });
});

describe('leaving', () => {
  const shrunk = { spec: present(spec([0])), departures: ['vol-2'] };

  test('waits for CloudFormation to say so: being dropped from the spec is not enough', () => {
    expect(next({ ...shrunk, departures: [] })).toEqual({ kind: 'idle' });
  });

  test('is out of etcd first, and out of the record after', () => {
    expect(next({ ...shrunk, record: claimed(0) })).toMatchObject({ kind: 'removeMember', memberId: 'id2' });
    expect(next({ ...shrunk, members: [member(0), member(1)] })).toMatchObject(
      records({ members: enrolled(true, true) }),
    );
  });

  test('does not happen if the rest would lose quorum', () => {
    const members = [member(0), member(1, { healthy: false }), member(2)];
    expect(next({ ...shrunk, members })).toEqual(waits(/enough healthy voters to remove a-2/));
  });

  test('a dead one goes first, and as soon as the gate is open', () => {
    const members = [member(0), member(1), member(2, { healthy: false })];
    const both = { ...shrunk, members, record: claimed(0) };
    expect(next({ ...both, departures: ['vol-1', 'vol-2'] })).toMatchObject({ kind: 'removeMember', memberId: 'id2' });
    expect(next({ ...both, departures: [], gateOpen: true })).toMatchObject({ kind: 'removeMember', memberId: 'id2' });
    expect(next({ ...both, departures: [], record: present(record()) })).toEqual({ kind: 'idle' });
  });

  test('of two dead ones, the holder of the claim goes first', () => {
    const members = [0, 1, 2, 3, 4].map((index) => member(index, { healthy: index < 3 }));
    const five = claimed(4, { members: enrolled(true, true, true, true, true) });
    expect(next({ gateOpen: true, members, record: five })).toMatchObject({ kind: 'removeMember', memberId: 'id4' });
  });

  test('one that is down for its turn in a roll is not taken for dead', () => {
    const members = [member(0), member(1), member(2, { healthy: false })];
    const to = { version: '3.5.30', settings: { quotaBytes: 2 ** 32 } };
    const roll = { attempt: 'attempt', to, kind: 'settings', needs: [], prepared: [], moved: ['vol-2'] };
    const rolling = { ...shrunk, departures: [], gateOpen: true, members, record: claimed(2, { roll }) };
    expect(next(rolling)).toEqual(waits(/a-2 to restart/));
  });

  test('waits for a holder of the claim that serves, and not for one that is down', () => {
    const four = (healthy: boolean) => [member(0), member(1, { healthy }), member(2), member(3)];
    const leaving = { spec: present(spec([0, 1, 3])), departures: ['vol-2'], record: claimed(1) };
    expect(next({ ...leaving, members: four(true) })).toEqual(waits(/a-1 to restart/));
    expect(next({ ...leaving, members: four(false) })).toMatchObject({ kind: 'removeMember', memberId: 'id2' });
    const withoutHolder = [member(0, { isLeader: true }), member(2), member(3)];
    const deadLearner = member(1, { isLearner: true, isLeader: false, healthy: false });
    for (const members of [withoutHolder, [...withoutHolder, deadLearner]]) {
      expect(next({ ...leaving, members })).toMatchObject({ kind: 'removeMember', memberId: 'id2' });
    }
  });

  test('frees a claim that the leaver held', () => {
    expect(next({ ...shrunk, record: claimed(2) })).toMatchObject({ kind: 'removeMember', memberId: 'id2' });
    expect(next({ ...shrunk, record: claimed(2), members: [member(0), member(1)] })).toMatchObject(
      records({ claim: undefined }),
    );
  });

  test('a member that stays takes over from a leader before it removes it', () => {
    const claim = { member: 'a-0', volumeId: 'vol-0', purpose: 'remove a-1' };
    const leaving = { spec: present(spec([0])), record: present(record({ claim })), departures: ['vol-1'] };
    expect(next(leaving)).toEqual({ kind: 'moveLeader', toMemberId: 'id0' });
  });
});

describe("another cluster's data", () => {
  const note = {
    dataToken: 'other',
    record: record({ generation: { ...record().generation!, token: 'other', clusterId: 'c2' } }),
  };

  test('is stopped, named and left alone', () => {
    expect(next({ note, local: etcdStatus({ clusterId: 'c2' }) })).toMatchObject({ kind: 'stopEtcd' });
    expect(next({ note, ...stopped })).toEqual(isBlocked(/from cluster c2, not c1/));
  });
});

describe('with the state bucket out of reach', () => {
  test.each([unknown, absent])('a member starts from its volume when the record is $state', (known) => {
    expect(next({ ...stopped, record: known, members: undefined })).toMatchObject({ kind: 'startEtcd' });
  });

  test('a record that was rewound to before the cluster counts as missing', () => {
    const rewound = present(record({ revision: 1, generation: undefined, members: [] }));
    expect(next({ record: rewound, note: { record: record() } })).toEqual(waits(/older than/));
  });

  test('nothing is ever formatted, seeded, removed, set aside or recorded', () => {
    const anyMember = (index: number) =>
      fc.record({ healthy: fc.boolean(), isLearner: fc.boolean() }).map((change) => member(index, change));
    const anything = fc.record({
      record: fc.constantFrom(unknown, absent),
      volume: fc.record({ state: fc.constantFrom('blank' as const, 'mounted' as const) }),
      disk: fc.record({ hasData: fc.boolean() }),
      note: fc.record({
        record: fc.constantFrom(undefined, record(), record({ generation: undefined }), record({ claim: claimOf(0) })),
      }),
      spec: fc.constantFrom(present(spec()), present(spec([0])), unknown),
      service: fc.constantFrom(
        { state: 'stopped' } as const,
        { state: 'running' } as const,
        { state: 'crashing', reason: '', forSeconds: 999 } as const,
      ),
      members: fc.option(
        fc.tuple(anyMember(0), anyMember(1), anyMember(2)).chain((all) => fc.subarray(all)),
        { nil: undefined },
      ),
      departures: fc.subarray(['vol-1', 'vol-2']),
      gateOpen: fc.boolean(),
    });
    fc.assert(
      fc.property(anything, (change) => {
        const step = next(change);
        expect(['formatVolume', 'removeMember', 'setDataAside', 'writeRecord', 'addLearner']).not.toContain(step.kind);
        expect(step).not.toHaveProperty('bootstrap');
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});

test('a joiner drops the flags that let it join while it is still a learner', () => {
  const members = [member(0, { isLearner: true, healthy: false }), member(1), member(2)];
  const { started } = observation().disk!.note;
  const joining = decide(
    observation({
      members: [{ ...members[0]!, name: '' }, ...members.slice(1)],
      disk: { hasData: false },
      service: { state: 'stopped' },
    }),
  );

  expect(joining).toMatchObject({ kind: 'startEtcd', config: { bootstraps: true } });
  expect(decide(observation({ members, note: { started: { ...started, bootstraps: true } } }))).toMatchObject({
    kind: 'stopEtcd',
  });
  expect(decide(observation({ members }))).toMatchObject({ kind: 'promoteLearner' });
});

test("a member that merely seems ailing waits for another's restart before its own", () => {
  const members = [member(0, { healthy: false }), member(1), member(2)];
  const note = { started: { ...observation().disk!.note.started, acceptsClients: false } };
  const claim = { member: 'a-1', volumeId: 'vol-1', purpose: 'restart' };

  expect(decide(observation({ members, note, machinesSettled: true, record: present(record({ claim })) }))).toEqual({
    kind: 'wait',
    reason: 'a-1 to restart',
  });
});

test('a member that merely seems ailing does not restart while machines are being replaced', () => {
  const members = [member(0, { healthy: false }), member(1), member(2)];
  const note = { started: { ...observation().disk!.note.started, acceptsClients: false } };

  expect(decide(observation({ members, note, machinesSettled: true }))).toMatchObject({ kind: 'writeRecord' });
  expect(decide(observation({ members, note, machinesSettled: false }))).toMatchObject({ kind: 'wait' });
});

test('a wrong peer URL is mended while a restart waits for a member that the URL keeps from joining', () => {
  const members = [member(0, { peerUrl: 'https://127.0.0.1:2380' }), member(1)];
  const note = { started: { ...observation().disk!.note.started, acceptsClients: false } };
  const claim = { member: 'a-0', volumeId: 'vol-0', purpose: 'repair its address' };

  const step = decide(observation({ members, note, machinesSettled: true, record: present(record({ claim })) }));

  expect(step).toMatchObject({ kind: 'updatePeerUrl' });
});

describe('an etcd that gives no status', () => {
  const members = [member(0, { healthy: false }), member(1), member(2)];

  test('is killed if it is frozen while the others have quorum, with no claim', () => {
    const claim = { member: 'a-1', volumeId: 'vol-1', purpose: 'restart' };
    const frozen = observation({ members, local: undefined, isFrozen: true, record: present(record({ claim })) });
    expect(decide(frozen)).toEqual({ kind: 'killEtcd' });
  });

  test.each([
    ['is only busy', { members, isFrozen: false }],
    ['is slow with all the others', { members: undefined, isFrozen: true }],
    ['is not the only one', { members: [members[0]!, member(1, { healthy: false }), member(2)], isFrozen: true }],
  ])('is left alone if it %s', (_, seen) => {
    expect(decide(observation({ local: undefined, ...seen }))).toEqual({ kind: 'wait', reason: 'etcd to answer' });
  });
});
