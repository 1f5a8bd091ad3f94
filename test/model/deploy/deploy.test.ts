import { situationOf } from '../../../lib/model/agent/decide/situation';
import {
  disturbsMembers,
  whyForbidden,
  whyQuotaTooSmall,
  type Change,
  type Proposal,
} from '../../../lib/model/deploy/change-check';
import { fatalFault, gateProgress, machinesProgress } from '../../../lib/model/deploy/progress';
import { PATIENCE_SECONDS, groupSignal } from '../../../lib/model/deploy/group-signal';
import { unhealthyMembers } from '../../../lib/model/state/status';
import { member, observation, record, reports, spec, status } from '../examples';

describe('an update', () => {
  const proposal = (indexes?: number[], change = {}) => {
    const { members, ...rest } = spec(indexes);
    return {
      ...rest,
      members: members.map((each) => ({ ...each, subnetId: 'subnet-1', volumeGiB: 20, machine: 'old', ...change })),
    };
  };

  const change = (after: Proposal, more: Partial<Change> = {}): Change => ({
    ...{ stackName: 'Main', before: proposal(), after, record: record(), allowDowngrade: false },
    ...more,
  });
  const on = (version: string, more: Partial<Proposal> = {}) => ({ ...proposal(), version, ...more });
  const flags = (extraFlags: Record<string, string>) => ({ settings: { quotaBytes: 2 ** 31, extraFlags } });
  const graviton = { releases: [{ ...spec().releases[0]!, architecture: 'arm64' as const }] };

  test.each([
    [on('3.4.24'), /cannot be downgraded from 3.5.30 to 3.4.24/],
    [on('3.7.1', flags({ 'enable-v2': 'true' })), /3.7.1 has no --enable-v2/],
    [on('3.6.14', flags({ 'max-learners': '2' })), /3.5.33 has no --max-learners/],
    [on('3.6.14', graviton), /separate deploys/],
    [proposal(undefined, { subnetId: 'subnet-2' }), /a-0 cannot move from subnet-1 to subnet-2/],
    [proposal(undefined, { volumeGiB: 19 }), /a-0 cannot shrink.*back to 20 GiB/],
    [proposal(undefined, { volumeKeyArn: 'arn:key' }), /a-0 cannot change its key/],
    [{ ...proposal(), dnsName: 'other.internal' }, /back to etcd.example.internal/],
  ])('is forbidden, with the edit to make (%#)', (after, reason) => {
    expect(whyForbidden(change(after))).toMatch(reason);
  });

  test('may cross several minors, and change architecture on its own', () => {
    expect([on('3.7.1'), on('3.5.30', graviton)].map((after) => whyForbidden(change(after)))).toEqual([
      undefined,
      undefined,
    ]);
  });

  test('to an older minor needs an opt-in, and its refusal names the pinned snapshot', () => {
    const upgraded = record({ version: '3.6.14', lastSnapshots: [{ version: '3.5.33', location: 's3://b/pinned' }] });
    expect(whyForbidden(change(on('3.5.33'), { record: upgraded }))).toMatch(
      /Set version to 3.6.14, or set upgrades.allowDowngrade.*restore Main --snapshot s3:\/\/b\/pinned --etcd-version 3.5.33$/,
    );
    expect(whyForbidden(change(on('3.5.33'), { record: upgraded, allowDowngrade: true }))).toBeUndefined();
  });

  test('may not restart etcd while one member takes over from another', () => {
    const swap = (after: Proposal) => whyForbidden(change(after, { before: proposal([0]) }));
    expect([swap(proposal([1])), swap({ ...proposal([1]), version: '3.5.33' })]).toEqual([
      undefined,
      expect.stringMatching(/Of two members/),
    ]);
  });

  test('may not lower the quota to what the database already takes', () => {
    const quota = (quotaBytes: number) =>
      whyQuotaTooSmall(change(on('3.5.30', { settings: { quotaBytes } })), reports(status(0)));
    expect([quota(20480), quota(20481)]).toEqual([expect.stringContaining('would stop all writes'), undefined]);
  });

  test('may change a mirror without a record, but not members', () => {
    expect(whyForbidden(change({ ...proposal(), releases: [] }, { record: undefined }))).toBeUndefined();
    expect(whyForbidden(change(proposal([0]), { record: undefined }))).toMatch(/record.json is missing/);
  });

  test('disturbs members if it restarts, rolls, adds or removes one', () => {
    expect(disturbsMembers(change(proposal([2, 1, 0])))).toBe(false);
    const disturbing = [
      on('3.5.33'),
      on('3.5.30', flags({ a: 'b' })),
      proposal(undefined, { machine: 'new' }),
      proposal([0]),
      proposal([0, 1, 2, 3, 4]),
    ];
    expect(disturbing.filter((after) => !disturbsMembers(change(after)))).toEqual([]);
  });
});

test("a member is unhealthy by its own word, by its silence, or by another's word", () => {
  const all = reports(
    status(0, { phase: 'recovering', waitingFor: 'attaching vol-0' }),
    [status(1), 120],
    status(2),
    status(3, { votersDown: ['a-2'] }),
  );
  expect(unhealthyMembers(['a-0', 'a-1', 'a-2', 'a-3', 'a-4'], all)).toEqual([
    { name: 'a-0', reason: 'attaching vol-0' },
    { name: 'a-1', reason: 'no report for 120 s' },
    { name: 'a-2', reason: 'it does not answer a-3' },
    { name: 'a-4', reason: 'no report from its machine' },
  ]);
});

test.each([
  ['a frozen member blames no sound one', [['a-2'], ['a-2'], ['a-0']], ['a-2']],
  ['both ends of a broken link are unhealthy', [['a-2'], [], ['a-0']], ['a-0', 'a-2']],
  [
    'members that all blame each other are all unhealthy',
    [
      ['a-1', 'a-2'],
      ['a-0', 'a-2'],
      ['a-0', 'a-1'],
    ],
    ['a-0', 'a-1', 'a-2'],
  ],
])('%s', (_, blamed, expected) => {
  const all = reports(...blamed.map((votersDown, index) => status(index, { votersDown })));
  expect(unhealthyMembers(['a-0', 'a-1', 'a-2'], all).map(({ name }) => name)).toEqual(expected);
});

test('a roll is complete only when each new machine is ready, and blames the first that is not', () => {
  const members = spec().members.map((each) => ({ ...each, launchVersion: '2' }));
  const rolled = (index: number, change = {}) => status(index, { launchVersion: '2', ...change });
  expect(machinesProgress(members, reports(rolled(0), status(1), status(2)))).toEqual({
    done: 2,
    total: 6,
    detail: 'a-1: no report from its new machine',
  });
  const catchingUp = rolled(2, { phase: 'recovering', waitingFor: 'waiting for a quorum' });
  expect(machinesProgress(members, reports(rolled(0), rolled(1), catchingUp))).toMatchObject({
    done: 5,
    detail: 'a-2: waiting for a quorum',
  });
  expect(machinesProgress(members, reports(rolled(0), rolled(1), rolled(2)))).toEqual({ done: 6, total: 6 });
});

test('the gate goes by quorum reads, and not by what members say of themselves', () => {
  const allWell = reports(status(0), status(1), status(2));
  const progress = (members?: ReturnType<typeof member>[]) =>
    gateProgress(situationOf(observation({ members }))!, allWell);
  expect(progress([member(0), member(1), member(2)])).toEqual({ done: 9, total: 9 });
  expect(progress([member(0), member(1), member(2, { healthy: false })])).toMatchObject({
    done: 8,
    detail: expect.stringMatching(/^a-2/),
  });
  expect(progress(undefined).done).toBe(3);
});

describe("a machine's signal to its group", () => {
  const wanted = { ...spec().members[0]!, launchVersion: '2' };
  const [forward, back] = ['UPDATE_IN_PROGRESS', 'UPDATE_ROLLBACK_IN_PROGRESS'];
  const broken = { launchVersion: '2', phase: 'preparing', fault: 'no disk' };

  test.each([
    [
      'success once it serves, though another is down',
      { launchVersion: '2', votersDown: ['a-1'] },
      forward,
      0,
      'success',
    ],
    ['nothing from the machine being replaced', {}, forward, 999, undefined],
    ['nothing until it has caught up', { launchVersion: '2', phase: 'recovering' }, forward, 999, undefined],
    ['failure when it cannot go on', broken, forward, 0, 'failure'],
    ['never failure in a rollback', broken, back, 0, undefined],
    ['success in a rollback after a bounded wait', broken, back, PATIENCE_SECONDS.rollback, 'success'],
  ])('is %s', (_, change, stackStatus, waited, expected) => {
    expect(groupSignal(status(0, change), { wanted, stackStatus, waitedSeconds: waited, curesOutage: false })).toBe(
      expected,
    );
  });

  test('is success without quorum, after a bounded wait, in a deploy that is to cure the outage', () => {
    const signal = (phase: string, waitedSeconds: number) =>
      groupSignal(status(0, { launchVersion: '2', phase }), {
        wanted,
        stackStatus: forward,
        waitedSeconds,
        curesOutage: true,
      });
    expect(signal('recovering', 0)).toBeUndefined();
    expect(signal('recovering', PATIENCE_SECONDS.cure)).toBe('success');
    expect(signal('preparing', PATIENCE_SECONDS.cure)).toBeUndefined();
  });
});

test('a fault fails a deploy at once, unless the deploy may cure it', () => {
  const wanted = spec().members[0]!;
  const verdict = (fault: string, launchVersion = wanted.launchVersion) =>
    fatalFault({ ...status(0), fault, launchVersion }, wanted);

  expect(verdict('etcd exits: cannot allocate memory')).toBe('etcd exits: cannot allocate memory');
  expect(verdict('etcd exits: cannot allocate memory', 'earlier')).toBeUndefined();
  expect(verdict('etcd exits: open data/.touch: no space left on device')).toBeUndefined();
});
