import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PointInTime } from '../../lib/history/point-in-time';
import type { Moment } from '../../lib/model/history/moment';
import { ChangeLog } from '../../lib/snapshots/change-log';
import { Directory } from '../../lib/snapshots/directory';

// A shipper wrote these. They are never edited: a new format gets a new folder.
const folder = (name: string) => join(__dirname, '../fixtures', name);

async function replayed(name: string, moment: Moment) {
  const identity = readFileSync(join(folder(name), 'identity.txt'), 'utf8').trim();
  const point = await PointInTime.find({ store: new Directory(folder(name)), prefix: '' }, moment);
  const { changes = [], ...rest } = await point.replay([identity]);
  return { ...rest, revisions: (await Array.fromAsync(changes)).flat() };
}

test('a log of format 1 opens whole, and says that it has no record of access', async () => {
  const { revisions, roster, notes } = await replayed('change-log-v1', { at: 'latest' });

  const rows = revisions.flatMap(({ revision, changes }) =>
    changes.map(({ isDelete, kv }) => [revision, kv.key.toString('hex'), isDelete ? null : `${kv.value}`, kv.lease]),
  );
  expect(rows).toEqual([
    [4, '61', 'leased', '255'],
    [5, '00ff', '', '0'],
    [6, '00ff', null, '0'],
    [6, '61', null, '0'],
  ]);
  expect(revisions[0]!.leases).toEqual([{ id: '255', time: { grantedSeconds: 600 } }]);
  expect([roster, notes.at(-1)]).toEqual([undefined, expect.stringContaining('no record of users and roles')]);
  const [gap] = await new ChangeLog(new Directory(folder('change-log-v1')), '').all();
  expect(gap).toMatchObject({ kind: 'gap', first: 2, last: 3 });
});

test('rosters of format 1 give the leases and the access of each moment', async () => {
  const rosterAt = async (at: string) => {
    const { leases, access } = (await replayed('rosters-v1', { at })).roster!;
    return [Object.fromEntries(leases), access.enabled, access.users.map(([name]) => atob(name))];
  };

  expect(await rosterAt('2026-12-29T10:26:25.900Z')).toEqual([{ 1: 600 }, false, []]);
  expect(await rosterAt('2026-12-29T10:26:28.500Z')).toEqual([{ 2: 700 }, true, ['root']]);
});

test('a late stamp and the mark of a replaced cluster, of format 1, refuse what they cannot vouch for', async () => {
  await expect(replayed('rosters-v1', { at: '2026-12-29T10:26:31.000Z' })).rejects.toThrow('no agent saw when');
  await expect(replayed('rosters-v1', { at: 'latest' })).rejects.toThrow('since it was last restored');
  const { revisions } = await replayed('rosters-v1', { revision: 4 });
  expect(revisions.map(({ changes }) => `${changes[0]!.kv.key}`)).toEqual(['open', 'guarded', 'late']);
});
