import { Readable } from 'node:stream';
import * as z from 'zod';
import { Access, Look, type RosterChange } from '../model/history/roster';
import type { RosterJournal } from '../model/history/roster-journal';
import type { Segment } from '../model/history/segments';
import type { ChangeLog } from '../snapshots/change-log';
import type { SnapshotRecipient } from '../snapshots/file-format';
import { cutShort, damaged } from '../snapshots/format/errors';
import { headerLine, lineOf, readLines, unreadable, type LogObject } from './json-lines';

const Line = Look.extend({
  previous: Look.optional(),
  /** Absent if it is that of the line before. */
  access: Access.optional(),
  granted: z.array(z.tuple([z.string(), z.number()])),
  ended: z.array(z.string()),
});

/** Where one cluster's log goes, and under which keys. */
export interface Destination {
  readonly log: ChangeLog;
  readonly clusterId: string;
  readonly recipients: () => Promise<readonly SnapshotRecipient[]>;
}

/** Ships what a journal holds, if anything. */
export async function shipRoster(journal: RosterJournal, { log, clusterId, recipients }: Destination): Promise<void> {
  const changes = journal.pending();
  const [first, last] = [changes[0], changes.at(-1)];
  if (!first || !last) return;
  const lines = changes.map((change, index) =>
    lineOf(change.access === changes[index - 1]?.access ? { ...change, access: undefined } : change),
  );
  const span = { clusterId, first: first.revision, last: last.revision, firstAtMs: first.atMs, lastAtMs: last.atMs };
  const content = Readable.from([headerLine({ clusterId }), ...lines]);
  await log.add({ ...span, kind: 'roster', accessVersion: last.accessVersion }, content, await recipients());
  journal.forgetUpTo(last);
}

export async function readRoster(file: LogObject & Pick<Segment, 'lastAtMs'>): Promise<RosterChange[]> {
  const changes: RosterChange[] = [];
  for await (const line of readLines(file, { Header: z.object({}), Line })) {
    const access = line.access ?? changes.at(-1)?.access;
    if (!access) throw unreadable(file, damaged('it does not begin with the access'));
    changes.push({ ...line, access });
  }
  if (changes.at(-1)?.atMs !== file.lastAtMs) throw unreadable(file, cutShort('it ends before its name says'));
  return changes;
}
