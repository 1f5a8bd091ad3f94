import { clusterStatus } from '../../lib/cli/cluster-status';
import { record, reports, spec, status } from '../model/examples';

const of = (all: ReturnType<typeof reports>, current = record()) =>
  clusterStatus({ stack: { name: 'Main', status: 'CREATE_COMPLETE' }, spec: spec(), record: current, reports: all });

test('a healthy cluster has a leader and waits for nothing', () => {
  expect(of(reports(status(0), status(1), status(2)))).toMatchObject({
    health: 'healthy',
    leader: 'a-1',
    revision: 5,
    endpoint: 'https://etcd.example.internal:2379',
    lastSnapshot: null,
    waitingFor: [],
  });
});

test("a dead leader's last report is not believed", () => {
  const { health, leader, members, waitingFor } = of(reports(status(0, { votersDown: ['a-1'] }), status(1), status(2)));
  expect({ health, leader, waitingFor }).toEqual({
    health: 'degraded',
    leader: null,
    waitingFor: ['a-1: a-0 cannot reach it'],
  });
  expect(members[1]).toMatchObject({ state: 'unreachable', role: null });
});

test('with every report stale, the cluster is unavailable', () => {
  expect(of(reports([status(0), 600], [status(1), 600]))).toMatchObject({
    health: 'unavailable',
    leader: null,
    revision: null,
  });
});

test('before its first quorum, it is forming', () => {
  expect(of(reports(), record({ generation: undefined })).health).toBe('forming');
});

test('a failing snapshot is shown', () => {
  expect(of(reports(status(0, { snapshotError: 'key disabled' }), status(1), status(2))).waitingFor).toEqual([
    'a-0: its last snapshot failed: key disabled',
  ]);
});
