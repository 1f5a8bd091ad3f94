import { bestSourceFirst } from '../../../lib/model/snapshots/best-source';
import { foreignBackups } from '../../../lib/model/snapshots/foreign-backups';
import type { Manifest } from '../../../lib/model/snapshots/manifest';
import { rivalOfNewest, seriesFor } from '../../../lib/model/snapshots/series';
import { snapshot } from './examples';

describe('the series of a new snapshot', () => {
  const after = (last: Partial<Manifest>, next: Partial<Manifest>, rebuilt?: boolean) =>
    seriesFor({ previous: snapshot(0, last, { series: 3 }), origin: snapshot(1, next).manifest, highest: 5, rebuilt });
  const alone = { owner: undefined, generation: 0 };

  test('for a stack follows its generation, and never goes back to an old one', () => {
    expect(after({}, {})).toBe(3);
    expect(after({}, { generation: 2, revision: 1 })).toBe(6);
    expect(() => after({ generation: 2 }, {})).toThrow('generation 1, which 2 has replaced');
    expect(seriesFor({ origin: snapshot(0).manifest, highest: 5 })).toBe(6);
  });

  test('for any other etcd is refused if its revision went back, unless it was rebuilt', () => {
    expect(after(alone, alone)).toBe(3);
    expect(after({}, alone)).toBe(3);
    expect(after(alone, { ...alone, clusterId: 'c2' })).toBe(6);
    expect(() => after(alone, { ...alone, revision: 1 })).toThrow(/at revision 1, .* is at 100/);
    expect(() => after(alone, { ...alone, revision: 1, clusterId: 'c2' })).toThrow(/at revision 1,/);
    expect(after(alone, { ...alone, revision: 1 }, true)).toBe(6);
  });
});

test('the newest of a location is in doubt after an empty new stack, or with two clusters at work', () => {
  const next = (hours: number, revision: number) => snapshot(hours, { owner: 'next', clusterId: 'c2', revision });
  expect(rivalOfNewest([next(2, 1e9), snapshot(1)])).toBeUndefined();
  expect(rivalOfNewest([next(2, 1), snapshot(1)])?.key).toBe('at-1');
  expect(rivalOfNewest([next(4, 1e9), next(2, 1e9), snapshot(3)])?.key).toBe('at-3');
  expect(rivalOfNewest([snapshot(2, { clusterId: 'c2', revision: 1 }), snapshot(1)])).toBeUndefined();
});

describe('the member to save from', () => {
  const member = (url: string, caughtUp: boolean, status = {}) => ({
    url,
    caughtUp,
    status: {
      ...{ version: '', clusterId: 'c1', memberId: url, databaseBytes: 1, databaseBytesInUse: 1, alarms: [] },
      ...{ isLeader: false, isLearner: false, revision: 5, ...status },
    },
  });
  const order = (...members: ReturnType<typeof member>[]) => bestSourceFirst(members).map(({ url }) => url);

  test('is a caught-up follower, then the leader, and never one that is behind them', () => {
    const members = [member('leader', true, { isLeader: true }), member('cut off', false), member('follower', true)];
    expect(order(...members)).toEqual(['follower', 'leader']);
  });

  test('without quorum is the one that got furthest', () => {
    expect(order(member('a', false), member('b', false, { revision: 6 }))).toEqual(['b', 'a']);
  });

  test('is not chosen from two clusters', () => {
    expect(() => order(member('a', true), member('b', true, { clusterId: 'c2' }))).toThrow('a is in c1 and b is in c2');
  });
});

describe("other tools' backups, newest first", () => {
  const found = (...keys: string[]) => foreignBackups(keys).map(({ key }) => key);

  test('etcd-manager: by time, and only with its meta file', () => {
    const [old, latest, unfinished] = ['01T00:00:00Z-000042', '02T00:00:00Z-000001', '03T00:00:00Z-000002'].map(
      (name) => `main/2024-01-${name}/`,
    );
    const files = [old, latest, unfinished].map((folder) => `${folder}etcd.backup.gz`);
    const metas = [old, latest].map((folder) => `${folder}_etcd_backup.meta`);
    expect(found(...files, ...metas, 'main/control/etcd-cluster-spec')).toEqual([files[1], files[0]]);
  });

  test('Gardener: full snapshots by revision as a number, without deltas or chunks', () => {
    const full = [
      'p/v2/Full-00000000-100000000-1742305076.gz.final',
      'p/v1/Backup-1/Full-00000000-99999999-1742305000',
    ];
    const others = [
      'p/v2/Incr-100000001-100000009-1742305099',
      'p/v2/Full-00000000-200000000-1742305999.gz/0000000001',
    ];
    const backups = foreignBackups([...full, ...others].sort());
    expect(backups).toMatchObject(full.map((key) => ({ key, store: 'p/', tool: 'Gardener' })));
  });

  test.each([
    ['prod-2026-03-10T03:15:00Z.snap.zst.age', 'prod-2026-03-02T23:15:00Z.snap.zst.age'],
    ['etcd-20260310-031500.db.gz', 'etcd-20260302-231500.db.gz'],
    ['2026-03-10/snapshot.db', '2026-03-02/snapshot.db'],
  ])('a script: %s, by the time in its name', (newer, older) => {
    const [first, second] = foreignBackups([older, newer]);
    expect([first!.key, first!.store]).toEqual([newer, second!.store]);
  });

  test('a script: names that differ in more than their time are not put in one order', () => {
    const keys = ['main-2026-03-10.db', 'events-2026-03-11.db', 'main-20260312.db', 'main-13-03-2026.db'];
    expect(new Set(foreignBackups(keys).map(({ store }) => store)).size).toBe(4);
  });

  test('k3s: by the time after the last dash, whatever the node', () => {
    const files = ['s/on-demand-a-1-1700000900.zip', 's/etcd-snapshot-z-2-1700000100'];
    expect(found(...files.toReversed(), 's/.metadata/on-demand-a-1-1700000900.zip')).toEqual(files);
  });
});
