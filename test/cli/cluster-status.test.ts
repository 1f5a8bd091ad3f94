import { clusterStatus } from '../../lib/cli/cluster/status';
import { FENCE_MARK } from '../../lib/model/layout';
import { etcdStatus, record, reports, spec, status } from '../model/examples';

const logging = { ...spec(), snapshots: { ...spec().snapshots, changeLogSeconds: 10 } };
const of = (all: ReturnType<typeof reports>, current = record(), stackStatus = 'CREATE_COMPLETE') =>
  clusterStatus({ stack: { name: 'Main', status: stackStatus }, spec: logging, record: current, reports: all });

test('a healthy cluster has a leader and waits for nothing', () => {
  expect(of(reports(status(0), status(1), status(2)))).toMatchObject({
    health: 'healthy',
    leader: 'a-1',
    revision: 5,
    endpoint: 'https://etcd.example.internal:2379',
    lastSnapshot: null,
    waitingFor: [],
    next: [],
  });
});

test("a dead leader's last report is not believed", () => {
  const { health, leader, members, waitingFor } = of(reports(status(0, { votersDown: ['a-1'] }), status(1), status(2)));
  expect({ health, leader, waitingFor }).toEqual({
    health: 'degraded',
    leader: null,
    waitingFor: ['a-1: it does not answer a-0'],
  });
  expect(members[1]).toMatchObject({ state: 'unreachable', role: null });
});

test('the fence on data that has been replaced is not reported as corruption', () => {
  const fenced = (clusterId: string) => status(2, { etcd: etcdStatus({ clusterId, alarms: ['CORRUPT'] }) });
  const said = (clusterId: string) => of(reports(status(0), status(1), fenced(clusterId))).waitingFor.join();
  expect(said('c1')).toContain('CORRUPT');
  expect(said('c0')).not.toContain('CORRUPT');
});

test.each([
  [['id1'], /^etcd has raised CORRUPT for a-1, /],
  [[`${FENCE_MARK}00000001`], /^cdk-etcd has fenced the cluster/],
  [['0'], /^etcd has raised CORRUPT and /],
  [undefined, /^etcd has raised CORRUPT and /],
])('CORRUPT for %j is put down to what raised it', (corruptIds, said) => {
  const raised = (index: number) =>
    status(index, { etcd: etcdStatus({ memberId: `id${index}`, alarms: ['CORRUPT'], corruptIds }) });
  expect(of(reports(raised(0), raised(1), raised(2))).waitingFor).toEqual([expect.stringMatching(said)]);
});

test('without its record a cluster serves, and is degraded', () => {
  const sources = { stack: { name: 'Main', status: 'CREATE_COMPLETE' }, spec: logging };
  expect(clusterStatus({ ...sources, reports: reports(status(0), status(1), status(2)) }).health).toBe('degraded');
});

test('with every report stale, the cluster is unavailable', () => {
  expect(of(reports([status(0), 600], [status(1), 600]))).toMatchObject({
    health: 'unavailable',
    leader: null,
    revision: null,
  });
});

test('a member that is cut off shows a frozen majority at once, unless that has since missed it', () => {
  const alone = status(0, { phase: 'recovering', isCutOff: true });
  expect(of(reports(alone, [status(1), 20], [status(2), 20])).health).toBe('unavailable');
  expect(of(reports(alone, status(1, { votersDown: ['a-0'] }), status(2, { votersDown: ['a-0'] }))).health).toBe(
    'degraded',
  );
});

test('members that serve each other, and have no port open to clients, are unavailable', () => {
  const closed = [0, 1, 2].map((index) => status(index, { acceptsClients: false }));
  expect(of(reports(...closed)).health).toBe('unavailable');
});

test('before its first quorum, it is forming', () => {
  expect(of(reports(), record({ generation: undefined })).health).toBe('forming');
});

test.each([
  [{ snapshotError: 'key disabled' }, 'its last snapshot failed: key disabled'],
  [{ changeLogError: 'Access Denied' }, 'it cannot ship the change log: Access Denied'],
  [{ unshippedSeconds: 180 }, 'the change log is 180 s behind'],
  [{ lateWrite: 'the source took a write' }, 'the source took a write'],
])('with %j, writes are at risk and it is degraded', (change, reason) => {
  expect(of(reports(status(0, change), status(1), status(2)))).toMatchObject({
    health: 'degraded',
    waitingFor: [`a-0: ${reason}`],
  });
});

test('a write that waits its turn for the log is no risk, and a hole after the last snapshot is', () => {
  const all = reports(status(0, { unshippedSeconds: 25 }), status(1), status(2));
  const sources = { stack: { name: 'Main', status: 'CREATE_COMPLETE' }, spec: logging, record: record(), reports: all };
  expect(clusterStatus(sources).health).toBe('healthy');
  expect(clusterStatus({ ...sources, logLoss: 'revision 7 is lost' }).health).toBe('degraded');
});

test("etcd's alarms make it unavailable, and are shown once, with a cure that is not a recovery", () => {
  const full = (index: number) => status(index, { etcd: etcdStatus({ alarms: ['NOSPACE'] }) });
  expect(of(reports(full(0), full(1), full(2)))).toMatchObject({
    health: 'unavailable',
    waitingFor: [expect.stringContaining('or raise quota')],
    next: [],
  });
});

describe('the next command', () => {
  const commands = (...args: Parameters<typeof of>) => of(...args).next.map(({ command }) => command);
  const down = (index: number, change = {}) => status(index, { phase: 'recovering', instanceId: 'i-1', ...change });

  test('for a stuck deploy leads to the machine at fault, and out of the deploy', () => {
    expect(
      commands(reports(status(0), down(1, { fault: 'etcd exits' }), status(2)), record(), 'UPDATE_IN_PROGRESS'),
    ).toEqual([
      'aws ssm start-session --target i-1',
      'cdk-etcd watch Main',
      'aws cloudformation cancel-update-stack --stack-name Main',
    ]);
  });

  test('keeps the Region and the profile that status was given', () => {
    const { next } = clusterStatus({
      stack: { name: 'Main', status: 'UPDATE_ROLLBACK_FAILED' },
      awsFlags: ['--region', 'eu-west-1', '--profile', 'on call'],
      spec: spec(),
      record: record(),
      reports: reports(status(0), status(1), status(2)),
    });
    expect(next.map(({ command }) => command)).toEqual([
      "aws cloudformation continue-update-rollback --stack-name Main --region eu-west-1 --profile 'on call'",
    ]);
  });

  test('for a wiped volume replaces its member', () => {
    const wiped = down(1, { fault: 'it reads as blank', volume: 'blank' });
    expect(commands(reports(status(0), wiped, status(2)))).toEqual(['cdk-etcd member replace Main/Etcd a-1']);
  });

  test('for wiped volumes with no quorum is a recovery, or a restore if all are wiped', () => {
    const wiped = (index: number) => status(index, { phase: 'preparing', fault: 'it reads as blank', volume: 'blank' });
    expect(commands(reports(down(0), wiped(1), wiped(2)))).toEqual(['cdk-etcd recover Main/Etcd']);
    expect(commands(reports(wiped(0), wiped(1), wiped(2)))).toEqual([
      'cdk-etcd member replace Main/Etcd a-0',
      'cdk-etcd restore Main/Etcd --at latest',
    ]);
  });

  test('is a recovery only if a member says that there is no quorum', () => {
    expect(commands(reports(down(0)))).toEqual(['cdk-etcd recover Main/Etcd']);
    expect(commands(reports([down(0), 600]))).toEqual(['aws ssm start-session --target i-1']);
  });
});
