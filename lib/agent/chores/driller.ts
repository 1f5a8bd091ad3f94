import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Bucket } from '../../aws/bucket';
import { checkLog } from '../../history/check-log';
import { proveRestorable } from '../../history/verify';
import type { Observation } from '../../model/agent/decide/observation';
import type { Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import { snapshotTurn } from '../../model/snapshots/turn';
import { DRILL_FORMAT, type Drill } from '../../model/state/drill';
import { Catalogue, type Snapshot } from '../../snapshots/catalogue';
import { saveSnapshotFile, sourceOf } from '../../snapshots/source';
import type { Node } from '../node';
import { whileThereIsRoom } from '../volume/room';
import { Eligibility } from './eligibility';

const LOOK_AGAIN_AFTER_MS = 10_000;
/** A drill that failed is tried again this soon, so that a passing fault does not stand for a day. */
const RETRY_FAILED_AFTER_MS = 60 * 60_000;

/** Takes this member's turns at proving that the newest snapshot restores, and that the log is whole. */
export class Driller {
  private last?: { atMs: number; failed: boolean };
  private readonly eligibility = new Eligibility();
  private lookAtMs = 0;

  constructor(private readonly node: Node) {}

  consider(observation: Observation): void {
    const situation = this.eligibility.note(observation);
    if (!situation) return;
    // A deploy or a restore needs the disk's room and the machine's time more.
    const isWanted = situation.gateOpen || situation.request !== undefined;
    if (isWanted || performance.now() < this.lookAtMs || !this.isMyTurn(situation)) return;
    this.lookAtMs = Infinity;
    void this.takeTurn(situation)
      .catch((error: unknown) => this.node.log.ongoing('drill', 'warn', `cannot hold a drill: ${messageOf(error)}`))
      .finally(() => (this.lookAtMs = performance.now() + LOOK_AGAIN_AFTER_MS));
  }

  private isMyTurn({ members = [], self, spec }: Situation): boolean {
    if (spec.drillEverySeconds === undefined) return false;
    const everyMs = Math.min(spec.drillEverySeconds * 1000, this.last?.failed ? RETRY_FAILED_AFTER_MS : Infinity);
    const schedule = { everyMs, lastMs: this.last?.atMs, ableSinceMs: this.eligibility.sinceMs ?? Date.now() };
    return snapshotTurn(members, self.address, schedule) <= Date.now();
  }

  private async takeTurn(situation: Situation): Promise<void> {
    const { state, s3, self, log } = this.node;
    const stored = await state.readDrill();
    this.last = stored && { atMs: Date.now() - stored.ageSeconds * 1000, failed: stored.value.failure !== undefined };
    if (!this.isMyTurn(situation)) return;
    const { bucket, prefix } = situation.spec.snapshots;
    const catalogue = new Catalogue(new Bucket(s3, bucket), prefix, self.stateBucket);
    const newest = await catalogue.newest();
    if (!newest) return;

    const location = catalogue.store.url(newest.key);
    // A drill that fails leaves the mark where it was, so that the next meets the same damage.
    const checked = stored?.value.log;
    const result = await this.restore(situation, catalogue, newest, checked).catch((error: unknown) => ({
      failure: messageOf(error),
      log: checked,
    }));
    const drill: Drill = { format: DRILL_FORMAT, member: self.name, location, ...result };
    await state.writeDrill(drill);
    log.write(drill.failure ? 'error' : 'info', `the restore drill ${drill.failure ? 'failed' : 'passed'}`, drill);
  }

  private async restore(
    { spec, record }: Situation,
    catalogue: Catalogue,
    { key, manifest }: Snapshot,
    checked: Drill['log'],
  ): Promise<Pick<Drill, 'revision' | 'keys' | 'log'>> {
    const { volume, installation, keyring } = this.node;
    const workDirectory = volume.drillDirectory;
    const file = join(workDirectory, 'snapshot.db');
    await rm(workDirectory, { recursive: true, force: true });
    await mkdir(workDirectory, { mode: 0o700 });
    try {
      const identities = keyring.identities(spec.snapshots.encryption);
      const snapshot = sourceOf(catalogue, key, manifest);
      await saveSnapshotFile(snapshot, identities, file, (chunks) => whileThereIsRoom(workDirectory, chunks));
      const { clusterId } = manifest;
      const readAfter = checked?.clusterId === clusterId ? checked.revision : 0;
      const log = await checkLog(catalogue, manifest, identities, { readAfter });
      const { binary, env } = installation.server(record.version);
      const tools = { etcd: binary, tool: installation.tool(record.version), env, workDirectory };
      const { revision, keys } = await proveRestorable(file, tools, log.changes);
      return { revision, keys, log: { clusterId, revision: log.revision } };
    } finally {
      await rm(workDirectory, { recursive: true, force: true });
    }
  }
}
