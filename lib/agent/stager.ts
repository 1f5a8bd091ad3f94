import { constants } from 'node:fs';
import { cp, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Bucket } from '../aws/bucket';
import { withScratchEtcd } from '../etcd/scratch-etcd';
import { messageOf, PermanentError } from '../model/errors';
import { peerUrl } from '../model/layout';
import type { Answer } from '../model/operator-request';
import { bumpFor } from '../model/revision-bump';
import { whyTooNew } from '../model/rebuild';
import type { Staging } from '../model/step';
import { DigestCheck, type Checked } from '../snapshots/digest';
import { BadFileError, WrongKeyError } from '../snapshots/file-format';
import { findSnapshot, saveSnapshotFile } from '../snapshots/source';
import { takeOver } from '../snapshots/transfer-key';
import { writeWholeFile } from '../snapshots/whole-file';
import type { Node } from './node';
import { whileThereIsRoom } from './room';

const TRIES = 3;
const PAUSE_MS = 2_000;
const STREAM_DEADLINE_MS = 30 * 60_000;

/** Makes a checked data directory for a new generation, and touches nothing that etcd is using. */
export class Stager {
  private readonly directory: string;
  private readonly file: string;
  private location?: string;

  constructor(
    private readonly node: Node,
    private readonly job: Staging,
    private readonly say: (phase: string) => void,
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
        const { cause } = error as Error;
        const locked = cause instanceof WrongKeyError;
        // A key that failed to answer may yet do so. One that is simply not there will not.
        const isFinal = [error, cause].some((each) => each instanceof BadFileError || each instanceof PermanentError);
        if (isFinal || (locked && cause.failures.length === 0) || tried === TRIES) {
          return { id: this.job.id, failure: messageOf(error), location: this.location, locked };
        }
        await sleep(PAUSE_MS);
      }
    }
  }

  private async stage(): Promise<void> {
    const { volume, installation, self } = this.node;
    const { source, token, toolVersion, revisionFloor } = this.job;
    await volume.discardStaged();
    await mkdir(this.directory, { mode: 0o700 });
    const { sha256 } = await (source === 'disk' ? this.salvage() : this.download(source));

    this.say('making a data directory');
    const tool = installation.tool(toolVersion);
    const revision = await tool.revisionOf(this.file);
    const bump = bumpFor(revision, revisionFloor);
    await tool.restore(this.file, volume.stagedData, { name: self.name, peerUrl: peerUrl(self.address), token }, bump);
    await rm(this.file);
    const origin = this.location ?? `the disk of ${self.name}`;
    await volume.markStaged({ token, source: origin, sha256, revision, firstRevision: revision + bump });
  }

  private async download({ location, fileKey, keys = [] }: Exclude<Staging['source'], 'disk'>): Promise<Checked> {
    const { s3, keyring, transferKey } = this.node;
    this.say('downloading and checking it');
    const snapshot = await findSnapshot(location, (name) => new Bucket(s3, name));
    this.location = snapshot.location;
    const newer = whyTooNew(snapshot, this.job.version);
    if (newer) throw new PermanentError(newer);
    const own = await transferKey.identity();
    const identities = [fileKey ? await takeOver(fileKey, own) : own, ...keyring.identities(keys)];
    return saveSnapshotFile(snapshot, identities, this.file, (chunks) => whileThereIsRoom(this.directory, chunks));
  }

  /** Only etcd can apply what its log holds beyond the database, so one runs on a copy. */
  private async salvage(): Promise<Checked> {
    const { volume, installation } = this.node;
    const dataDirectory = join(this.directory, 'copy');
    this.say('reading a copy of it');
    await cp(volume.dataDirectory, dataDirectory, { recursive: true, mode: constants.COPYFILE_FICLONE });
    const check = new DigestCheck();
    await withScratchEtcd({ ...installation.server(this.job.version), dataDirectory }, (etcd) =>
      writeWholeFile(this.file, check.verify(etcd.snapshot(STREAM_DEADLINE_MS))),
    );
    await rm(dataDirectory, { recursive: true });
    return check.result;
  }
}
