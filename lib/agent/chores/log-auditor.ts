import { Bucket } from '../../aws/bucket';
import type { Observation } from '../../model/agent/decide/observation';
import type { Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import { describeHoles, holesIn } from '../../model/history/segments';
import { Catalogue } from '../../snapshots/catalogue';
import { ChangeLog } from '../../snapshots/change-log';
import type { Node } from '../node';
import { Eligibility, rankOf } from './eligibility';
import type { SnapshotTaker } from './snapshot-taker';

/** Two days of a busy cluster's log are about 30 pages of a listing. */
const LOOK_EVERY_MS = { whole: 30 * 60_000, otherwise: 5 * 60_000 };

/** Has the member that ships the log look for holes in it. That takes no key, so it also works where drills cannot. */
export class LogAuditor {
  /** What the last look found. */
  loss?: string;
  private readonly eligibility = new Eligibility();
  private lookAtMs = 0;

  constructor(
    private readonly node: Node,
    private readonly snapshots: Pick<SnapshotTaker, 'takeUnlessPast'>,
  ) {}

  consider(observation: Observation): void {
    const situation = this.eligibility.note(observation);
    if (!situation) return;
    const { changeLogSeconds, everySeconds } = situation.spec.snapshots;
    if (!changeLogSeconds || rankOf(situation) > 0) return void (this.loss = undefined);
    if (performance.now() < this.lookAtMs) return;
    this.lookAtMs = Infinity;
    void this.look(situation)
      .catch((error: unknown) => this.node.log.ongoing('audit', 'warn', `cannot check the log: ${messageOf(error)}`))
      .finally(() => {
        const pauseMs = this.loss ? LOOK_EVERY_MS.otherwise : LOOK_EVERY_MS.whole;
        this.lookAtMs = performance.now() + Math.min(pauseMs, everySeconds * 1000);
      });
  }

  private async look(situation: Situation): Promise<void> {
    const { s3, self } = this.node;
    const { bucket, prefix } = situation.spec.snapshots;
    const store = new Bucket(s3, bucket);
    const { manifest } = (await new Catalogue(store, prefix, self.stateBucket).newest()) ?? {};
    if (!manifest || manifest.clusterId !== situation.record.generation?.clusterId) return void (this.loss = undefined);
    const holes = holesIn(await new ChangeLog(store, prefix).from(manifest.clusterId, 0), manifest.revision);
    this.loss = describeHoles(holes);
    // Nothing after a hole can be restored until there is a snapshot past it.
    const last = holes.at(-1)?.last ?? 0;
    if (last > manifest.revision) await this.snapshots.takeUnlessPast(situation, last);
  }
}
