import { decide } from '../../../../lib/model/agent/decide';
import { nextRoll } from '../../../../lib/model/upgrades/roll';
import { member, observation, present, record, spec } from '../../examples';

test('the round for a raft snapshot keeps the old settings, since the new may need the new version', () => {
  const path = [{ version: '3.6.14', kind: 'minor' as const, needs: ['raft-snapshot' as const] }];
  const settings = { ...spec().settings, extraFlags: { 'max-learners': '2' } };

  expect(nextRoll({ ...spec(), version: '3.6.14', path, settings }, record())?.to).toEqual({
    version: '3.5.30',
    settings: record().settings,
    forcesRaftSnapshot: true,
  });
});

describe('the last member', () => {
  const to = { version: '3.6.14', settings: spec().settings };
  const all = ['vol-0', 'vol-1', 'vol-2'];
  const roll = {
    attempt: 'attempt',
    to,
    kind: 'minor' as const,
    needs: [],
    prepared: all,
    snapshot: 's',
    moved: all.slice(1),
  };
  const next = (change: Parameters<typeof observation>[0], rolling = {}) =>
    decide(
      observation({
        spec: present({ ...spec(), soakSeconds: 60 }),
        record: present(record({ roll: { ...roll, ...rolling } })),
        disk: { installedVersions: ['3.5.30', '3.6.14'] },
        gateOpen: true,
        ...change,
      }),
    );

  test('waits out the soak', () => {
    expect(next({ steadySeconds: 59 })).toMatchObject({ kind: 'wait', reason: expect.stringContaining('60 s') });
    expect(next({ steadySeconds: 60 })).toMatchObject({ kind: 'compareHashes' });
  });

  test('stays put while another is down', () => {
    const members = [member(0), member(1), member(2, { healthy: false })];
    expect(next({ steadySeconds: 99, members })).toEqual({ kind: 'wait', reason: 'a-2 to be a healthy voter' });
  });

  test('goes forward again if its old binary says that the version has risen after all', () => {
    const service = { state: 'crashing', reason: 'etcd exits: cluster cannot be downgraded', forSeconds: 1 } as const;
    expect(next({ service, local: undefined, members: undefined }, { undo: 'it crashed' })).toMatchObject({
      record: {
        version: '3.6.14',
        roll: undefined,
        abandoned: { reason: expect.stringContaining('point of no return') },
      },
    });
  });

  test('that has taken its turn but not yet restarted stays on the old binary in a rollback', () => {
    expect(next({ gateOpen: false, machinesSettled: true }, { attempt: 'earlier', moved: all })).toMatchObject({
      record: { roll: { moved: all.slice(1) } },
    });
  });

  test('leaves word that the version may have risen, which only a reading of it takes back', () => {
    const answer = { id: 'attempt 3.6.14 compare before' };
    expect(next({ steadySeconds: 60, note: { answer } })).toMatchObject({ record: { roll: { mayHaveRisen: true } } });
    const undoing = { undo: 'it crashed', moved: all, mayHaveRisen: true };
    expect(next({ members: undefined }, undoing)).toMatchObject({ record: { roll: { mayHaveRisen: true } } });
    expect(next({ clusterVersion: '3.5.0' }, undoing)).toMatchObject({ record: { roll: { mayHaveRisen: undefined } } });
  });

  test('undoes nothing while CloudFormation may be replacing machines', () => {
    const note = { started: { ...to, acceptsClients: true } };
    const undoing = { undo: 'it crashed', moved: ['vol-0'] };
    expect(next({ note, gateOpen: false, machinesSettled: false }, undoing)).toMatchObject({ kind: 'wait' });
    expect(next({ note, gateOpen: false, machinesSettled: true }, undoing)).toMatchObject({
      record: { claim: { member: 'a-0' } },
    });
  });
});
