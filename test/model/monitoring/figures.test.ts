import { createAuthority, issueLeaf } from '../../../lib/etcd/certificates';
import { situationOf } from '../../../lib/model/agent/decide/situation';
import { expiryFigures } from '../../../lib/model/monitoring/expiry';
import { downSince, observedFigures, problemsOf } from '../../../lib/model/monitoring/figures';
import { fsyncHistogram, slowFsyncMs } from '../../../lib/model/monitoring/fsync';
import { isWorthLooking, type LastRun } from '../../../lib/model/monitoring/last-run';
import { embeddedMetrics } from '../../../lib/model/monitoring/metrics';
import { extractPoints } from '../../support/cloudwatch';
import { etcdStatus, identity, member, observation, present, record, spec, status } from '../examples';

type Changes = Parameters<typeof observation>[0];
const seeing = (changes: Changes) => situationOf(observation({ machinesSettled: true, ...changes }))!;
const figures = (changes: Changes, reported = status(0)) => observedFigures(seeing(changes), reported, new Map(), 0);

test('a member counts as down until it is a healthy voter again, unless it never was one', () => {
  const down = (changes: Changes) => [...downSince(new Map([['a-1', 5]]), seeing(changes), 9)];
  expect(down({})).toEqual([]);
  expect(down({ members: [member(0), member(1, { healthy: false }), member(2)] })).toEqual([['a-1', 5]]);
  expect(down({ members: [member(0), member(1)] })).toEqual([['a-2', 9]]);

  const growing = record({ members: [...record().members, { ...identity(3), joined: false }] });
  const members = [member(0), member(1), member(2), member(3, { isLearner: true, healthy: false })];
  expect(down({ spec: present(spec([0, 1, 2, 3, 4])), record: present(growing), members })).toEqual([]);
  expect(down({ spec: present(spec([0])), members: [member(0)] })).toEqual([]);
});

test('drift counts only once the deploy is over', () => {
  const ahead = present({ ...spec(), version: '3.6.14' });
  expect(figures({}).VersionDrift).toBe(0);
  expect(figures({ spec: ahead }).VersionDrift).toBe(1);
  expect(figures({ spec: ahead, machinesSettled: false }).VersionDrift).toBe(0);
  expect(figures({ spec: ahead, gateOpen: true }).VersionDrift).toBe(0);
});

test("quota use is against the quota that etcd runs with, and etcd's alarms are told apart", () => {
  const raised = present({ ...spec(), settings: { quotaBytes: 2 ** 33 } });
  const local = etcdStatus({ databaseBytes: 2 ** 30, alarms: ['NOSPACE'] });
  expect(figures({ spec: raised, local })).toMatchObject({ QuotaUsed: 50, NoSpace: 1, Corrupt: 0 });
  expect(figures({ local: undefined })).not.toHaveProperty('NoSpace');
});

test('a copy that waits for its cutover has no change log to be behind with', () => {
  const logged = present({ ...spec(), snapshots: { ...spec().snapshots, changeLogSeconds: 10 } });
  const copy = record({ generation: { ...record().generation!, phase: 'forming', startsFrom: 'cluster' } });
  expect(figures({ spec: logged }, status(0, { unshippedSeconds: 70 })).ChangeLogAge).toBe(70);
  expect(figures({ spec: logged }).ChangeLogAge).toBeUndefined();
  expect(figures({ spec: logged, record: present(copy) }).ChangeLogAge).toBe(0);
});

test('what needs a person is a problem, and an ordinary wait is none', () => {
  expect(problemsOf(status(0, { waitingFor: 'the claim' }), seeing({}))).toEqual([]);
  const troubled = status(0, { fault: 'cannot mount', upkeepProblem: 'no room' });
  expect(problemsOf(troubled, seeing({ record: { state: 'absent' } }))).toEqual([
    'cannot mount',
    'no room',
    'changes wait for the record, which is missing from the state bucket',
  ]);
});

test('a figure that is no number is left out, and spoils no other', () => {
  const sample = { timestamp: 1, figures: { HasQuorum: 0, DiskUsed: NaN, QuotaUsed: undefined }, details: {} };
  expect(extractPoints(embeddedMetrics('Main/Etcd', sample))).toMatchObject([{ name: 'HasQuorum', value: 0 }]);
});

test('fsync latency is that of the flushes since the last reading', () => {
  const reading = (...counts: number[]) =>
    fsyncHistogram(
      ['0.001', '0.002', '0.512', '+Inf']
        .map((bound, index) => `etcd_disk_wal_fsync_duration_seconds_bucket{le="${bound}"} ${counts[index]}\n`)
        .join(''),
    );
  const before = reading(1e6, 1e6, 1e6, 1e6);
  expect(slowFsyncMs(before, before)).toBe(0);
  expect(slowFsyncMs(before, reading(1e6, 1e6 + 100, 1e6 + 100, 1e6 + 100))).toBeCloseTo(1.99);
  expect(slowFsyncMs(before, reading(1e6, 1e6, 1e6, 1e6 + 1))).toBe(512);
  expect(slowFsyncMs(before, reading(100, 100, 100, 100))).toBeCloseTo(0.99);
  expect(slowFsyncMs(before, fsyncHistogram('404 page not found'))).toBeUndefined();
});

test('expiry is that of the leaves and of the CA that signed them, and not of one that is only trusted', async () => {
  const [now, day] = [Date.now(), 86_400_000];
  // They share a name, as two generations of one CA may.
  const [older, signer] = [await createAuthority('CA', now - 1000 * day), await createAuthority('CA', now)];
  const leaf = async (days: number) => {
    const { cert, key } = await issueLeaf(signer, { commonName: 'a-0', names: [], days }, now);
    return { ca: older.cert + signer.cert, cert: cert + key };
  };
  const { CertificateDaysLeft, AuthorityDaysLeft } = expiryFigures([await leaf(300), await leaf(20)], now);
  expect(CertificateDaysLeft).toBeCloseTo(20, 1);
  expect(AuthorityDaysLeft).toBe(expiryFigures([{ ca: '', cert: signer.cert }], now).CertificateDaysLeft);
  expect(expiryFigures([], now)).toEqual({});
});

test('S3 is asked about a job only when it is due, has failed or has never run, and then every five minutes', () => {
  const asks = (outcome: LastRun['outcome'], minute: number, lookedAt = 0) =>
    isWorthLooking({ run: { atMs: 0, outcome }, lookedAtMs: lookedAt * 60_000 }, 1800, minute * 60_000);
  expect([asks('passed', 30), asks('passed', 32), asks('passed', 36, 32), asks('passed', 37, 32)]).toEqual([
    ...[false, true, false, true],
  ]);
  expect([asks('failed', 5), asks('none', 5)]).toEqual([true, true]);
});
