import type { Observation } from '../../model/agent/decide/observation';
import { situationOf, type Situation } from '../../model/agent/decide/situation';
import { isWithdrawn } from '../../model/agent/decide/stage';
import type { Staging, Task } from '../../model/agent/decide/step';
import { messageOf, PermanentError } from '../../model/errors';
import type { Answer } from '../../model/state/operator-request';
import type { Work } from '../../model/state/status';
import type { SnapshotTaker } from '../chores/snapshot-taker';
import type { SpaceKeeper } from '../chores/space-keeper';
import type { Node } from '../node';
import { Background, type Say } from './background';
import { closeCluster } from './close-cluster';
import { rehearseUpgrade } from './rehearsal';
import { cancelDowngrade, compareHashes, enableDowngrade, prepareRoll } from './roll-tasks';
import { Stager } from './stager';

/** The steps that run in the background. Each returns what it is at, until it is done. */
export class LongSteps {
  private readonly background: Background;
  private stagingId?: string;
  private rehearsalId?: string;

  constructor(
    private readonly node: Node,
    private readonly snapshots: SnapshotTaker,
    private readonly space: SpaceKeeper,
    wake: () => void,
  ) {
    this.background = new Background(wake);
  }

  get progress(): Work | undefined {
    return this.background.work;
  }

  stage(job: Staging): Promise<string | void> {
    return this.answering(`stage ${job.id}`, (say, signal) => {
      this.stagingId = job.id;
      return new Stager(this.node, job, say, signal).run();
    });
  }

  /** A staging or a rehearsal can take hours, and every other long step would wait for it. */
  stopWithdrawn(situation: Situation): void {
    const id = this.stagingId;
    if (id && isWithdrawn(situation, id)) this.background.stop(`stage ${id}`, 'its request was withdrawn');
    if (this.rehearsalId && !situation.record.roll) this.background.stop(this.rehearsalId, 'its upgrade was given up');
  }

  /** In the background too, so that it waits for a staging that nobody wants any more. */
  discardStaged(): Promise<string | void> {
    return this.answering('discard', () => this.node.volume.discardStaged());
  }

  compact(revision: number): Promise<string | void> {
    return this.answering(`compact ${revision}`, () => this.space.compact(revision));
  }

  /** Under an open snapshot, etcd would stop answering and then wait. Queued behind one, it could outlast the claim. */
  defragment(): Promise<string | void> {
    return this.answering('defragment', async () => {
      if (!this.snapshots.queue.isEmpty) throw new Error('a snapshot has yet to end');
      await this.snapshots.queue.add(() => this.space.defragment());
    });
  }

  async perform(task: Task & { id: string }, observation: Observation): Promise<string | void> {
    const { id } = task;
    const situation = situationOf(observation);
    if (!situation) return;
    return this.answering(id, async (say, signal) => {
      if (task.kind === 'rehearseUpgrade') this.rehearsalId = id;
      try {
        return { id, location: (await this.work(task, situation, say, signal)) ?? undefined };
      } catch (error) {
        // Whoever asked for a snapshot is waiting to hear. The other tasks are tried again unless that is hopeless.
        const isAwaited = task.kind === 'takeSnapshot' || task.kind === 'closeCluster';
        if (!isAwaited && !(error instanceof PermanentError)) throw error;
        return { id, failure: messageOf(error) };
      }
    });
  }

  private async work(task: Task, situation: Situation, say: Say, signal: AbortSignal): Promise<string | void> {
    const { members = [], spec } = situation;
    switch (task.kind) {
      case 'takeSnapshot': {
        const { pin, extraKeys } = task;
        const usual = spec.snapshots.encryption.filter(({ type }) => type !== 'none' || extraKeys.length === 0);
        return (await this.snapshots.take(situation, { pin, encryption: [...usual, ...extraKeys] })).location;
      }
      case 'closeCluster':
        return closeCluster(this.node, situation, this.snapshots);
      case 'prepareRoll':
        return prepareRoll(this.node, task);
      case 'rehearseUpgrade':
        return rehearseUpgrade(this.node, task, say, signal);
      case 'compareHashes':
        return compareHashes(this.node, members);
      case 'enableDowngrade':
        return enableDowngrade(this.node, members, task.version);
      case 'cancelDowngrade':
        return cancelDowngrade(this.node);
    }
  }

  /** The loop, and not the work, writes the answer: the note has one writer. */
  private async answering(
    key: string,
    work: (say: Say, signal: AbortSignal) => Promise<Answer | void>,
  ): Promise<string | void> {
    const progress = await this.background.poll(key, work);
    if (!progress.done) return progress.phase;
    if (progress.value) await this.node.volume.amendNote({ answer: progress.value });
  }
}
