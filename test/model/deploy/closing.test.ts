import { decide } from '../../../lib/model/agent/decide';
import { describeStep } from '../../../lib/model/agent/decide/step';
import {
  closingId,
  DEPARTURES_APART_SECONDS,
  isBeingClosed,
  nextClosingMove,
  QUIET_SECONDS,
  type ClosingView,
} from '../../../lib/model/deploy/closing';
import { etcdStatus, identity, member, observation, present, record, reports, spec, status } from '../examples';

const id = closingId(spec());
const volumes = (...indexes: number[]) => indexes.map((index) => identity(index).volumeId);
const serving = (...indexes: number[]) => reports(...indexes.map((index) => status(index)));
const closedBy = (name: string, ...passed: string[]) => ({
  ...spec(),
  closing: { member: name, passedOver: passed.map((each) => ({ member: each, reason: 'failed' })) },
});

/** For a healthy cluster of three, all of it being deleted. */
function move(change: Partial<ClosingView>) {
  const view = { spec: spec(), record: record(), reports: serving(0, 1, 2), departures: volumes(0, 1, 2) };
  return nextClosingMove({ ...view, quietSeconds: 0, ...change });
}

describe('the handler', () => {
  test('asks a serving follower once every member is departing', () => {
    expect(move({})).toEqual({ kind: 'ask', closing: { member: 'a-0', passedOver: [] } });
    expect(move({ reports: serving(1, 2) })).toMatchObject({ closing: { member: 'a-2' } });
  });

  test('never closes a cluster of which a member stays', () => {
    const departures = volumes(1, 2);
    expect(move({ departures })).toEqual({ kind: 'wait', reason: 'not being deleted: a-0' });
    expect(move({ departures, quietSeconds: DEPARTURES_APART_SECONDS })).toMatchObject({ kind: 'giveUp' });
  });

  test('nor one whose spec, which a rollback could not write, lists only the members that are taken back', () => {
    const members = [0, 1, 2, 3, 4, 5].map((index) => ({ ...identity(index), joined: true }));
    const view = { spec: spec([3, 4, 5]), record: record({ members }), reports: serving(3, 4, 5) };
    expect(move({ ...view, departures: volumes(3, 4, 5) })).toEqual({
      kind: 'wait',
      reason: 'not being deleted: a-0, a-1, a-2',
    });
  });

  test('does not wait for a dropped member that never joined, which may never have had the resource', () => {
    const members = [0, 1, 2, 3].map((index) => ({ ...identity(index), joined: index < 3 }));
    expect(move({ record: record({ members }) })).toMatchObject({ kind: 'ask' });
  });

  test.each([
    ['never formed', undefined],
    ['is a copy before its cutover', { ...record().generation!, phase: 'forming', startsFrom: 'cluster' } as const],
  ])('gives up at once on a cluster that %s', (_, generation) => {
    expect(move({ record: record({ generation }), departures: volumes(0) })).toMatchObject({ kind: 'giveUp' });
  });

  test('waits a little for a member to serve', () => {
    const down = reports(status(0, { phase: 'recovering', acceptsClients: false }), [status(1), 500]);
    expect(move({ reports: down })).toMatchObject({ kind: 'wait' });
    expect(move({ reports: down, quietSeconds: QUIET_SECONDS })).toEqual({
      kind: 'giveUp',
      reason: 'no member serves (a-0: recovering; a-1: no report for 500 s; a-2: no report from its machine)',
    });
  });

  test('is done with an answer to this closing, however old its report', () => {
    const answered = (answerId: string) => reports([status(0, { answer: { id: answerId, location: 's3://b/k' } }), 80]);
    expect(move({ spec: closedBy('a-0'), reports: answered('a request') })).toMatchObject({ kind: 'wait' });
    expect(move({ spec: closedBy('a-0'), reports: answered(id) })).toEqual({ kind: 'done', lastSnapshot: 's3://b/k' });
  });

  test.each([
    ['fails', [status(0, { answer: { id, failure: 'Access Denied' } }), 1], 0, 'Access Denied'],
    ['stops reporting', [status(0), 91], 0, 'no sign of its work (no report for 91 s)'],
    ['does not take it up', [status(0), 1], QUIET_SECONDS, 'no sign of its work (serving)'],
  ] as const)('passes over a member that %s', (_, [chosen, age], quietSeconds, reason) => {
    expect(
      move({ spec: closedBy('a-0'), reports: reports([chosen, age], status(1), status(2)), quietSeconds }),
    ).toEqual({
      kind: 'ask',
      closing: { member: 'a-2', passedOver: [{ member: 'a-0', reason }] },
    });
  });

  test('asks no member twice', () => {
    expect(move({ spec: closedBy('a-1', 'a-0', 'a-2'), quietSeconds: QUIET_SECONDS })).toEqual({
      kind: 'giveUp',
      reason: 'a-0: failed; a-2: failed; a-1: no sign of its work (serving)',
    });
  });

  test('asks a member that has closed its client port', () => {
    const closed = reports(status(0, { answer: { id, failure: 'no' } }), status(2, { acceptsClients: false }));
    expect(move({ spec: closedBy('a-0'), reports: closed })).toMatchObject({ closing: { member: 'a-2' } });
  });

  test("knows the chosen member's work from its report", () => {
    const waitingFor = `${describeStep({ kind: 'closeCluster', id })}: under way`;
    expect(isBeingClosed(closedBy('a-0'), reports(status(0, { waitingFor })))).toBe(true);
    expect(isBeingClosed(closedBy('a-0'), reports(status(0), status(1, { waitingFor })))).toBe(false);
    expect(isBeingClosed(closedBy('a-0'), reports(status(0, { phase: 'recovering' })))).toBe(true);
    expect(isBeingClosed(closedBy('a-0'), reports(status(0, { phase: 'recovering', fault: 'exits' })))).toBe(false);
  });
});

describe('an agent', () => {
  const waits = { kind: 'wait', reason: 'CloudFormation to delete the cluster' };

  test('closes the cluster if it is named, once', () => {
    const named = { spec: present(closedBy('a-0')) };
    expect(decide(observation(named))).toEqual({ kind: 'closeCluster', id });
    expect(decide(observation({ ...named, note: { answer: { id, failure: 'no' } } }))).toEqual(waits);
    expect(decide(observation({ spec: present(closedBy('a-1')) }))).toEqual(waits);
  });

  test('with auth on before 3.6, first restarts etcd with no client port', () => {
    const guarded = { spec: present(closedBy('a-0')), hasAuth: true };
    const started = { version: '3.5.30', settings: record().settings, acceptsClients: false };
    const stopped = { service: { state: 'stopped' }, local: undefined, members: undefined } as const;
    expect(decide(observation(guarded))).toMatchObject({ kind: 'stopEtcd' });
    expect(decide(observation({ ...guarded, members: undefined }))).toMatchObject({ kind: 'stopEtcd' });
    expect(decide(observation({ ...guarded, ...stopped }))).toEqual({ kind: 'startEtcd', config: started });
    expect(decide(observation({ ...guarded, note: { started } }))).toEqual({ kind: 'closeCluster', id });

    const later = { record: present(record({ version: '3.6.14' })), disk: { installedVersions: ['3.6.14'] } };
    expect(decide(observation({ ...guarded, ...later }))).toEqual({ kind: 'closeCluster', id });
  });

  test.each([
    ['disarmAlarms', { local: etcdStatus({ alarms: ['NOSPACE', 'CORRUPT'] }) }],
    [
      'writeRecord',
      {
        machinesSettled: true,
        record: present(record({ settings: { quotaBytes: 2 ** 32 } })),
        note: { started: undefined },
      },
    ],
  ])('leaves out the %s that it would otherwise do', (kind, change) => {
    const leading = { ...change, members: [0, 1, 2].map((index) => member(index, { isLeader: index === 0 })) };
    expect(decide(observation(leading))).toMatchObject({ kind });
    expect(decide(observation({ ...leading, spec: present(closedBy('a-1')) }))).toEqual(waits);
  });
});
