import { disturbsMembers, whyForbidden } from '../../lib/model/change-check';
import { situationOf } from '../../lib/model/decide/situation';
import { gateProgress, machinesProgress } from '../../lib/model/progress';
import { ROLLBACK_PATIENCE_SECONDS, rollSignal } from '../../lib/model/roll-signal';
import { unhealthyMembers } from '../../lib/model/status';
import { member, observation, record, reports, spec, status } from './examples';

describe('an update', () => {
  const proposal = (indexes?: number[], change = {}) => {
    const { members, ...rest } = spec(indexes);
    return { ...rest, members: members.map((each) => ({ ...each, machine: 'old', ...change })) };
  };

  test.each([
    [{ ...proposal(), version: '3.6.14' }, /runs etcd 3.5.30.*back to 3.5.30/],
    [{ ...proposal(), settings: { quotaBytes: 1 } }, /quota back to 2147483648/],
    [proposal(undefined, { address: '10.9.9.9' }), /a-0 would lose its address or its volume/],
    [proposal(undefined, { volumeId: 'vol-new' }), /a-0 would lose its address or its volume/],
  ])('is forbidden, with the edit to make (%#)', (after, reason) => {
    expect(whyForbidden(proposal(), after, record())).toMatch(reason);
  });

  test('may change a mirror without a record, but not members', () => {
    expect(whyForbidden(proposal(), { ...proposal(), releases: [] }, undefined)).toBeUndefined();
    expect(whyForbidden(proposal(), proposal([0]), undefined)).toMatch(/record.json is missing/);
  });

  test('disturbs members if it rolls, adds or removes one', () => {
    const changes = [
      proposal([2, 1, 0]),
      proposal(undefined, { machine: 'new' }),
      proposal([0]),
      proposal([0, 1, 2, 3, 4]),
    ];
    expect(changes.map((after) => disturbsMembers(proposal(), after))).toEqual([false, true, true, true]);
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
    { name: 'a-2', reason: 'a-3 cannot reach it' },
    { name: 'a-4', reason: 'no report from its machine' },
  ]);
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
    ['success in a rollback after a bounded wait', broken, back, ROLLBACK_PATIENCE_SECONDS, 'success'],
  ])('is %s', (_, change, stackStatus, waited, expected) => {
    expect(rollSignal(status(0, change), wanted, stackStatus, waited)).toBe(expected);
  });
});
