import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { encodeLog, type LoggedRevision } from '../../../lib/history/log-file';
import { Past } from '../../../lib/history/reading/past';
import { timelineOf } from '../../../lib/history/reading/timeline';
import type { Period } from '../../../lib/model/history/stretch';
import type { Manifest } from '../../../lib/model/snapshots/manifest';
import { stemOf } from '../../../lib/model/snapshots/names';
import { ChangeLog } from '../../../lib/snapshots/change-log';
import { Directory } from '../../../lib/snapshots/directory';
import { msOf, taken } from '../../model/history/examples';

let directory: string;
beforeEach(() => void (directory = mkdtempSync(join(tmpdir(), 'timeline-'))));
afterEach(() => rmSync(directory, { recursive: true }));

/** A timeline opens no snapshot, so a manifest will do. */
function addSnapshot(series: number, revision: number, more: Partial<Manifest> = {}): void {
  const { manifest } = taken(revision, more);
  writeFileSync(join(directory, `${stemOf(series, manifest)}.json`), JSON.stringify(manifest));
  writeFileSync(join(directory, `${stemOf(series, manifest)}.db.zst`), 'x');
}

async function addSegment(clusterId: string, ...stamps: (number | (Partial<LoggedRevision> & { revision: number }))[]) {
  const revisions = stamps
    .map((each) => (typeof each === 'number' ? { revision: each } : each))
    .map((each) => ({ atMs: msOf(each.revision), changes: [], leases: [], ...each }));
  const [first, last] = [revisions[0]!, revisions.at(-1)!];
  const span = { clusterId, first: first.revision, last: last.revision, firstAtMs: first.atMs, lastAtMs: last.atMs };
  await new ChangeLog(new Directory(directory), '').add(
    { ...span, kind: 'changes' },
    encodeLog({ clusterId }, [revisions]),
    [],
  );
}

/** Each revision with its cluster, and its time in the unit of `msOf`. */
async function read(period: Period = {}): Promise<string[]> {
  const past = new Past({ store: new Directory(directory), prefix: '' }, { identities: [] });
  const batches = await Array.fromAsync((await timelineOf(past, period, () => true)).batches);
  return batches
    .flat()
    .map(({ clusterId, revision, atMs }) => `${clusterId} ${revision}@${(atMs! - msOf(0)) / 10_000}`);
}

test('a revision that two have shipped comes once, at the earlier time', async () => {
  addSnapshot(1, 1);
  await addSegment('c1', 2, { revision: 3, atMs: msOf(9), wasSeenLate: true });
  await addSegment('c1', 3, 4);

  expect(await read()).toEqual(['c1 2@2', 'c1 3@3', 'c1 4@4']);
});

test('a write that was seen only after a period is in it, if it may have been made then', async () => {
  addSnapshot(1, 1);
  await addSegment('c1', 2);
  await addSegment('c1', { revision: 3, atMs: msOf(50), wasSeenLate: true, notBeforeMs: msOf(10) });
  await addSegment('c1', { revision: 4, atMs: msOf(50), wasSeenLate: true }, { revision: 5, atMs: msOf(60) });
  await addSegment('c1', { revision: 6, atMs: msOf(70), wasSeenLate: true });

  expect(await read({ sinceMs: msOf(20), untilMs: msOf(30) })).toEqual(['c1 3@50', 'c1 4@50']);
  expect(await read({ sinceMs: msOf(3), untilMs: msOf(5) })).toEqual([]);
});

test('it goes on through a restore, and refuses a location that two clusters share', async () => {
  addSnapshot(1, 1);
  await addSegment('c1', 2, 3);
  addSnapshot(2, 100, { clusterId: 'c2', generation: 2 });
  await addSegment('c2', 101);

  expect(await read()).toEqual(['c1 2@2', 'c1 3@3', 'c2 101@101']);
  addSnapshot(3, 50, { clusterId: 'c3', owner: 'another' });
  await expect(read()).rejects.toThrow('more than one cluster');
});
