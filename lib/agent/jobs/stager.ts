import { constants } from 'node:fs';
import { cp, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Bucket } from '../../aws/bucket';
import type { EtcdClient } from '../../etcd/client';
import { Database } from '../../etcd/database';
import type { Peer } from '../../etcd/programs/offline';
import { withScratchEtcd, type ScratchEtcd } from '../../etcd/programs/scratch-etcd';
import { readReplay } from '../../history/handed-replay';
import { PointInTime, type Replay } from '../../history/point-in-time';
import { replayOnto } from '../../history/replay-onto';
import type { ClusterInput, SnapshotInput, Staging, StandbyInput } from '../../model/agent/decide/step';
import { messageOf, PermanentError } from '../../model/errors';
import { versionOf } from '../../model/history/roster';
import { peerUrl } from '../../model/layout';
import { whyTooNew } from '../../model/restore/rebuild';
import { stagedRevisions } from '../../model/restore/revision-bump';
import type { Answer } from '../../model/state/operator-request';
import type { Staged } from '../../model/state/record';
import type { SpecMember } from '../../model/state/spec';
import { ABOUT_TO_RETRY } from '../../model/state/status';
import { convertV2, snapshotSource } from '../../replication/copy/take-source';
import { saveEtcdSnapshot } from '../../snapshots/etcd-snapshot';
import { BadFileError, fileKeyIdentity, WrongKeyError } from '../../snapshots/file-format';
import { placeAt } from '../../snapshots/location';
import { saveSnapshotFile, snapshotAt, type Through } from '../../snapshots/source';
import { takeOver } from '../../snapshots/transfer-key';
import { unlessAborted, untilAborted } from '../../snapshots/until-aborted';
import type { Node } from '../node';
import { whileThereIsRoom } from '../volume/room';
import { connectToSource } from './sides';
import { findStandbyBase } from './standby-base';
import type { Say } from './tools';

const TRIES = 3;
const STATUS_DEADLINE_MS = 30_000;
const PAUSE_MS = { betweenTries: 2_000, beforeStartingOver: 30_000 };

/** What is known of the plain snapshot once it is in place. */
type Fetched = Pick<
  Staged,
  'source' | 'sha256' | 'time' | 'sourceClusterId' | 'primary' | 'accessVersion' | 'notes'
> & {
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
    private readonly signal: AbortSignal,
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
        this.signal.throwIfAborted();
        if (this.job.keepsTrying) {
          this.say(`${ABOUT_TO_RETRY}: ${messageOf(error)}`);
          await this.node.clock.sleep(PAUSE_MS.beforeStartingOver, this.signal);
          throw error;
        }
        const locked = (error as Error).cause instanceof WrongKeyError;
        if (isFinal(error as Error) || tried === TRIES) {
          return { id: this.job.id, failure: messageOf(error), location: this.location, locked };
        }
        await this.node.clock.sleep(PAUSE_MS.betweenTries, this.signal);
      }
    }
  }

  private async stage(): Promise<void> {
    const { volume, installation, self } = this.node;
    const { source, token, toolVersion, revisionFloor, founders, skipsTrial } = this.job;
    await volume.discardStaged();
    await mkdir(this.directory, { mode: 0o700 });
    const { seen = 0, ...fetched } = await this.fetch(source);

    this.say('making a data directory');
    const tool = installation.tool(toolVersion, this.signal);
    const isCopy = fetched.sourceClusterId !== undefined;
    const stored = isCopy ? (fetched.revision ?? 0) : new Database(this.file).lastStoredRevision();
    const { revision, bump } = stagedRevisions({
      stored,
      replayedTo: fetched.revision,
      seen: Math.max(revisionFloor, seen),
      isCopy,
    });
    const peerOf = ({ name, address }: Pick<SpecMember, 'name' | 'address'>): Peer => ({
      name,
      peerUrl: peerUrl(address),
    });
    await tool.restore(this.file, volume.stagedData, { ...peerOf(self), token, peers: founders?.map(peerOf) }, bump);
    await rm(this.file);
    const access = this.job.access && (await this.node.access.stage(this.job.access));

    // The offline tool takes much that etcd will not, and by then the old cluster would have stopped.
    if (!skipsTrial) {
      this.say(`starting etcd ${this.job.version} on a copy of it`);
      await this.onCopyOf(volume.stagedData, (etcd) => etcd.status(STATUS_DEADLINE_MS));
    }
    const volumeIds = founders?.map(({ volumeId }) => volumeId);
    await volume.markStaged({ ...fetched, token, revision, firstRevision: stored + bump, founders: volumeIds, access });
  }

  private fetch(source: Staging['source']): Promise<Fetched> {
    if (source === 'disk') return this.salvage();
    if ('standby' in source) return this.standBy(source);
    return 'cluster' in source ? this.copy(source) : this.download(source);
  }

  private async standBy(input: StandbyInput): Promise<Fetched> {
    this.say("looking at the primary's backups");
    const { snapshot, identities, primary, replay } = await findStandbyBase(this.node, input, this.signal);
    const source = (this.location = snapshot.location);
    const newer = whyTooNew(source, snapshot.manifest?.etcdVersion, this.job.version);
    if (newer) throw new PermanentError(`${newer}. Upgrade the standby.`);
    const through = this.receiving('downloading and checking it', snapshot.manifest?.bytes);
    const { sha256 } = await saveSnapshotFile(snapshot, identities, this.file, through, { isScratch: true });
    const { revision, access } = new Database(this.file).read();
    const origin = {
      source,
      sha256,
      revision,
      sourceClusterId: replay.clusterId,
      primary,
      accessVersion: versionOf(access),
    };
    return { ...origin, ...(await this.replay(Promise.resolve(replay))) };
  }

  private async download({ location, fileKey, keys = [], moment, changes }: SnapshotInput): Promise<Fetched> {
    const { s3, keyring, transferKey } = this.node;
    const placeOf = (address: string): ReturnType<typeof placeAt> => placeAt(address, (name) => new Bucket(s3, name));
    const point = moment && (await PointInTime.find(await placeOf(location), moment));
    const snapshot = point?.snapshot ?? (await snapshotAt(await placeOf(location)));
    const source = (this.location = snapshot.location);
    this.refuseIfTooNew(source, snapshot.manifest?.etcdVersion);
    const own = await transferKey.identity();
    const identities = [fileKey ? fileKeyIdentity(await takeOver(fileKey, own)) : own, ...keyring.identities(keys)];
    const through = this.receiving('downloading and checking it', snapshot.manifest?.bytes);
    const { sha256, notes } = await saveSnapshotFile(snapshot, identities, this.file, through, { isScratch: true });
    this.refuseIfTooNew(source, new Database(this.file).clusterVersion());

    if (point) return { source, sha256, ...(await this.replay(point.replay(identities))) };
    if (!changes) return { source, sha256, notes };
    const { store, key = '' } = await placeOf(changes.location);
    const replay = readReplay({ store, key, clusterId: changes.clusterId, identities: [own] });
    return { source, sha256, ...(await this.replay(replay)) };
  }

  private refuseIfTooNew(location: string, writtenBy?: string): void {
    const newer = whyTooNew(location, writtenBy, this.job.version);
    if (newer) throw new PermanentError(newer);
  }

  private async replay(reading: Promise<Replay>): Promise<Pick<Fetched, 'revision' | 'time' | 'notes'>> {
    const { signal } = this;
    const onProgress = (revision?: number): void => this.say('replaying the change log', revision);
    onProgress();
    const replay = await unlessAborted(reading, signal);
    const replayed = (replay.changes ?? replay.roster) && (await replayOnto(this.file, replay, { signal, onProgress }));
    return { ...replayed, notes: [...replay.notes] };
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
    this.say('reading a copy of it');
    const { sha256 } = await this.onCopyOf(volume.dataDirectory, (etcd) => saveEtcdSnapshot(etcd, this.file));
    return { source: `the disk of ${self.name}`, sha256 };
  }

  private async onCopyOf<T>(directory: string, work: (etcd: EtcdClient) => Promise<T>): Promise<T> {
    const scratch = this.scratch();
    await rm(scratch.dataDirectory, { recursive: true, force: true });
    await cp(directory, scratch.dataDirectory, { recursive: true, mode: constants.COPYFILE_FICLONE });
    const result = await withScratchEtcd(scratch, work);
    await rm(scratch.dataDirectory, { recursive: true });
    return result;
  }

  private scratch(): ScratchEtcd {
    const { node, job, directory, signal } = this;
    return { ...node.installation.server(job.version), dataDirectory: join(directory, 'scratch'), signal };
  }

  /** Counts a snapshot's bytes as progress, and stops one that the volume has no room for. */
  private receiving(phase: string, total?: number): Through {
    const { directory, say, signal } = this;
    say(phase);
    return async function* (chunks) {
      let done = 0;
      for await (const chunk of whileThereIsRoom(directory, untilAborted(chunks, signal))) {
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
  return [error, cause].some((each) => each instanceof BadFileError || each instanceof PermanentError);
}
