import { constants } from 'node:fs';
import { cp, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Bucket } from '../../aws/bucket';
import { withScratchEtcd, type ScratchEtcd } from '../../etcd/programs/scratch-etcd';
import type { ClusterInput, SnapshotInput, Staging } from '../../model/decide/step';
import { messageOf, PermanentError } from '../../model/errors';
import { peerUrl } from '../../model/layout';
import { whyTooNew } from '../../model/restore/rebuild';
import { bumpFor } from '../../model/restore/revision-bump';
import { caveatOf } from '../../model/history/windows';
import type { Answer } from '../../model/state/operator-request';
import type { Staged } from '../../model/state/record';
import { convertV2, snapshotSource } from '../../replication/copy/take-source';
import { PointInTime, readLogFile, type Changes } from '../../history/log-reader';
import { replayOnto } from '../../history/replay-onto';
import { DivergedError } from '../../replication/replayer';
import { saveEtcdSnapshot } from '../../snapshots/etcd-snapshot';
import { BadFileError, WrongKeyError } from '../../snapshots/file-format';
import { placeAt } from '../../snapshots/location';
import { saveSnapshotFile, snapshotAt, type Through } from '../../snapshots/source';
import { takeOver } from '../../snapshots/transfer-key';
import { connectToSource } from '../copy/source-access';
import type { Node } from '../node';
import { whileThereIsRoom } from '../volume/room';
import type { Say } from './background';

const TRIES = 3;
const PAUSE_MS = { betweenTries: 2_000, beforeStartingOver: 30_000 };

/** What is known of the plain snapshot once it is in place. */
type Fetched = Pick<Staged, 'source' | 'sha256' | 'time' | 'sourceClusterId' | 'notes'> & {
  readonly revision?: number;
  /** A revision that the data's earlier clients may have seen. */
  readonly seen?: number;
};

/** Makes a checked data directory for a new generation, and touches nothing that etcd is using. */
export class Stager {
  private readonly directory: string;
  private readonly file: string;
  private location?: string;

  constructor(
    private readonly node: Node,
    private readonly job: Staging,
    private readonly say: Say,
  ) {
    this.directory = node.volume.stagingDirectory;
    this.file = join(this.directory, 'snapshot.db');
  }

  /** Returns an answer only if it failed. */
  async run(): Promise<Answer | undefined> {
    for (let tried = 1; ; tried++) {
      try {
        await this.stage();
        return undefined;
      } catch (error) {
        await this.node.volume.discardStaged();
        if (this.job.keepsTrying) {
          this.say(`about to try again: ${messageOf(error)}`);
          await sleep(PAUSE_MS.beforeStartingOver);
          throw error;
        }
        const locked = (error as Error).cause instanceof WrongKeyError;
        if (isFinal(error as Error) || tried === TRIES) {
          return { id: this.job.id, failure: messageOf(error), location: this.location, locked };
        }
        await sleep(PAUSE_MS.betweenTries);
      }
    }
  }

  private async stage(): Promise<void> {
    const { volume, installation, self } = this.node;
    const { source, token, toolVersion, revisionFloor } = this.job;
    await volume.discardStaged();
    await mkdir(this.directory, { mode: 0o700 });
    const { seen = 0, ...fetched } = await (source === 'disk'
      ? this.salvage()
      : 'cluster' in source
        ? this.copy(source)
        : this.download(source));

    this.say('making a data directory');
    const tool = installation.tool(toolVersion);
    // A copy that follows its source keeps the source's revisions, so the file need not be read for its own.
    const isCopy = fetched.sourceClusterId !== undefined;
    const stored = isCopy ? (fetched.revision ?? 0) : await tool.revisionOf(this.file);
    const { revision = stored } = fetched;
    const bump = isCopy ? 0 : bumpFor(stored, Math.max(revisionFloor, revision, seen));
    await tool.restore(this.file, volume.stagedData, { name: self.name, peerUrl: peerUrl(self.address), token }, bump);
    await rm(this.file);
    await volume.markStaged({ ...fetched, token, revision, firstRevision: stored + bump });
  }

  private async download({ location, fileKey, keys = [], moment, changes }: SnapshotInput): Promise<Fetched> {
    const { s3, keyring, transferKey } = this.node;
    const placeOf = (address: string): ReturnType<typeof placeAt> => placeAt(address, (name) => new Bucket(s3, name));
    const point = moment && (await PointInTime.find(await placeOf(location), moment));
    const snapshot = point?.snapshot ?? (await snapshotAt(await placeOf(location)));
    const source = (this.location = snapshot.location);
    const newer = whyTooNew(snapshot, this.job.version);
    if (newer) throw new PermanentError(newer);
    const own = await transferKey.identity();
    const identities = [fileKey ? await takeOver(fileKey, own) : own, ...keyring.identities(keys)];
    const through = this.receiving('downloading and checking it', snapshot.manifest?.bytes);
    const { sha256 } = await saveSnapshotFile(snapshot, identities, this.file, through);

    if (point) {
      const replayed = point.plan.segments.length > 0 && (await this.replay(point.changes(identities)));
      return { source, sha256, ...replayed, notes: [caveatOf(point.plan)].flatMap((note) => note ?? []) };
    }
    if (!changes) return { source, sha256 };
    const { store, key = '' } = await placeOf(changes.location);
    return { source, sha256, ...(await this.replay(readLogFile(store, key, changes.clusterId, [own]))) };
  }

  private replay(changes: Changes): Promise<Pick<Fetched, 'revision' | 'time'>> {
    const onProgress = (revision?: number): void => this.say('replaying the change log', revision);
    onProgress();
    const tool = this.node.installation.tool(this.job.toolVersion);
    return replayOnto(this.file, changes, { ...this.scratch(), tool, onProgress });
  }

  private async copy({ cluster, quotaBytes }: ClusterInput): Promise<Fetched> {
    const { file, say, job } = this;
    const connection = await connectToSource(this.node.secrets, cluster);
    const source = connection.targets.map(({ url }) => url).join(',');
    try {
      if (cluster.v2) {
        const { sha256, index, notes } = await convertV2(connection, cluster.v2, { ...this.scratch(), file, say });
        return { source, sha256, seen: index, notes: [...notes] };
      }
      const through = (bytes: number): Through => this.receiving('copying its snapshot', bytes);
      const { sha256, revision } = await snapshotSource(connection, {
        file,
        version: job.version,
        quotaBytes,
        through,
      });
      return { source, sha256, revision, sourceClusterId: await connection.id() };
    } finally {
      connection.close();
    }
  }

  /** Only etcd can apply what its log holds beyond the database, so one runs on a copy. */
  private async salvage(): Promise<Fetched> {
    const { volume, self } = this.node;
    const scratch = this.scratch();
    this.say('reading a copy of it');
    await cp(volume.dataDirectory, scratch.dataDirectory, { recursive: true, mode: constants.COPYFILE_FICLONE });
    const { sha256 } = await withScratchEtcd(scratch, (etcd) => saveEtcdSnapshot(etcd, this.file));
    await rm(scratch.dataDirectory, { recursive: true });
    return { source: `the disk of ${self.name}`, sha256 };
  }

  private scratch(): ScratchEtcd {
    return { ...this.node.installation.server(this.job.version), dataDirectory: join(this.directory, 'scratch') };
  }

  /** Counts a snapshot's bytes as progress, and stops one that the volume has no room for. */
  private receiving(phase: string, total?: number): Through {
    const { directory, say } = this;
    say(phase);
    return async function* (chunks) {
      let done = 0;
      for await (const chunk of whileThereIsRoom(directory, chunks)) {
        say(phase, (done += chunk.length), total);
        yield chunk;
      }
    };
  }
}

function isFinal(error: Error): boolean {
  const { cause } = error;
  // A key that failed to answer may yet do so. One that is simply not there will not.
  if (cause instanceof WrongKeyError) return cause.failures.length === 0;
  // A short lease may have ended before the replay could renew it.
  if (error instanceof DivergedError) return false;
  return [error, cause].some((each) => each instanceof BadFileError || each instanceof PermanentError);
}
