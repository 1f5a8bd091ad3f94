import type { LogObject } from './json-lines';
import { encodeLog, readLogFile, type LoggedRevision, type LogHeader } from './log-file';
import type { Replay } from './point-in-time';

/** Each segment has a key of its own, so an operator's command reads them and hands a member the replay as one file. */
export function encodeReplay({ clusterId, changes, roster }: Replay): AsyncIterable<Uint8Array> {
  return encodeLog({ clusterId, roster: roster && { ...roster, leases: [...roster.leases] } }, changes ?? []);
}

export async function readReplay(file: LogObject): Promise<Replay> {
  let header: LogHeader | undefined;
  // Only as far as the first batch. The rest is downloaded when it is due, so that no stream waits for a snapshot.
  let hasChanges = false;
  for await (const batch of readLogFile(file, (found) => (header = found))) {
    hasChanges = batch.length > 0;
    break;
  }
  const changes: AsyncIterable<LoggedRevision[]> = readLogFile(file, () => undefined);
  const roster = header?.roster && { ...header.roster, leases: new Map(header.roster.leases) };
  return { clusterId: file.clusterId, changes: hasChanges ? changes : undefined, roster, notes: [] };
}
