import type { Segment } from '../../../lib/model/history/segments';
import { baseFor, whyNotToFollow, whyStalled } from '../../../lib/model/standby/base';
import { LogPosition, type Standing } from '../../../lib/model/standby/log-position';
import { log, msOf, segment, snapshots, taken } from '../history/examples';

function positionAt(listed: Segment[], newest = taken(10), accessVersion = 0) {
  const position = new LogPosition({ sourceClusterId: 'c1', accessVersion });
  position.note(listed, newest.manifest);
  return (applied: number, more: Partial<Standing> = {}) =>
    position.next({ applied, dueMs: Infinity, steadyMs: 0, ...more });
}
const lastsOf = (segments: readonly Segment[]) => segments.map(({ last }) => last);
const roster = (revision: number, accessVersion: number) =>
  segment(revision, revision, { kind: 'roster', accessVersion });

test('it applies what follows on, through an overlap and up to a gap', () => {
  const move = positionAt(log)(12);
  expect(lastsOf(move.segments)).toEqual([25, 30, 40]);
  expect(move).toMatchObject({ end: { revision: 40 }, lackingSinceMs: msOf(11), lost: undefined });
});

test('one that is level lacks nothing', () => {
  expect(positionAt(log.slice(0, 3))(40)).toMatchObject({ segments: [], lackingSinceMs: undefined, lost: undefined });
});

test('a delay holds writes and leases back, and never the access', () => {
  const [early, late] = [roster(12, 2), roster(35, 4)];
  const move = positionAt([...log.slice(0, 3), early, late])(25, { dueMs: msOf(39) });
  expect(lastsOf(move.segments)).toEqual([30]);
  expect(move).toMatchObject({ forAccess: late, forLeases: early });
});

test("a roster from before its snapshot's access is not gone back to", () => {
  expect(positionAt([roster(9, 2)], taken(10), 4)(10).forAccess).toBeUndefined();
});

describe('only a snapshot leads on', () => {
  test('past a gap, once there is one and all before the gap is applied', () => {
    expect(positionAt(log, taken(20))(40).lost).toBeUndefined();
    expect(positionAt(log, taken(60))(30).lost).toBeUndefined();
    expect(positionAt(log, taken(60))(40).lost).toMatch(/lacks revision 41/);
  });

  test("after the primary's restore, once the delay has passed since the first snapshot of that", () => {
    const position = new LogPosition({ sourceClusterId: 'c1' });
    const lostAfter = (revision: number, dueMs: number) => {
      position.note([], taken(revision, { clusterId: 'c2' }).manifest);
      return position.next({ applied: 40, dueMs, steadyMs: 0 }).lost;
    };
    expect(lostAfter(50, msOf(45))).toBeUndefined();
    expect(lostAfter(90, msOf(55))).toMatch(/restored/);
  });

  test.each([
    ['revisions', taken(50), /lacks revision 41/],
    ['users', taken(40, { accessVersion: 6 }), /users or roles/],
  ])('where it has %s that the log lacks, once they have had time to come', (_, newest, reason) => {
    const next = positionAt(log.slice(0, 3), newest);
    expect(next(40)).toMatchObject({ lost: undefined, lackingSinceMs: Date.parse(newest.manifest.createdAt) });
    expect(next(40, { steadyMs: 10_000 }).lost).toBeUndefined();
    expect(next(40, { steadyMs: 10_000, isUrgent: true }).lost).toMatch(reason);
    expect(next(40, { steadyMs: 120_000 }).lost).toMatch(reason);
  });
});

describe('a standby starts from', () => {
  const from = (dueAt: number, given = snapshots) => {
    const base = baseFor({ snapshots: given, log, dueMs: msOf(dueAt) });
    return [base?.snapshot.manifest.revision, ...lastsOf(base?.chain ?? [])];
  };

  test('the newest snapshot and its log', () => expect(from(99)).toEqual([60, 70]));
  test('an older one, for its delay', () => expect(from(35, snapshots.slice(1))).toEqual([20, 25, 30]));
  test('the oldest, if none is due', () => expect(from(1, snapshots.slice(1))).toEqual([10]));
  test('none from before a gap, whatever its delay', () => expect(from(35)).toEqual([60]));
  test('none from before a restore', () =>
    expect(from(35, [taken(80, { clusterId: 'c2' }), ...snapshots])).toEqual([80]));
});

test.each([
  [{ owner: undefined }, /no cdk-etcd stack/],
  [{ owner: 'self' }, /own/],
  [{ tenure: 1 }, /yet to take a snapshot/],
  [{ tenure: 2, successor: 'third' }, /stepped down/],
])('backups with %j are not followed', (manifest, reason) => {
  const expected = { owner: 'main', tenure: 2 };
  expect(whyNotToFollow(taken(10, manifest).manifest, 'self', expected)).toMatch(reason);
  expect(whyNotToFollow(taken(10, { tenure: 2 }).manifest, 'self', expected)).toBeUndefined();
});

test('backups that have stopped coming are trouble, and those of an idle or a busy primary are not', () => {
  const { manifest } = taken(10, { everySeconds: 1800 });
  const after = (minutes: number) => msOf(10) + minutes * 60_000;
  expect(whyStalled(manifest, 'self', undefined, after(70))).toBeUndefined();
  expect(whyStalled(manifest, 'self', undefined, after(80))).toMatch(/no backup has come since/);
  expect(whyStalled(manifest, 'self', new Date(after(79)).toISOString(), after(80))).toBeUndefined();
});
