import { followsSource } from '../../model/agent/decide/copy';
import type { Situation } from '../../model/agent/decide/situation';
import type { CopyReport } from '../../model/replication/copy';
import type { Node } from '../node';
import type { AttemptParts } from './attempt';
import { FollowingRun } from './following-run';

const RETRY_AFTER_MS = 1_000;

/** Has the seed follow its source beside the loop, and tells `decide` how that goes. */
export class SourceFollower {
  private run?: FollowingRun;

  constructor(
    private readonly node: Node,
    private readonly parts: AttemptParts,
  ) {}

  get report(): CopyReport | undefined {
    return this.run?.report;
  }

  /** Call it between observing and acting, so that the record is never older than this member's own last write. */
  consider(situation: Situation | undefined): void {
    const { generation } = situation?.record ?? {};
    const source = situation?.spec.sourceCluster;
    if (this.run && generation && (generation.phase === 'live' || generation.token !== this.run.report.token)) {
      this.run.stop();
      this.run.cutOver(undefined);
      this.run = undefined;
    }
    if (!situation || !generation || !source) return this.run?.stop();
    // A run that began with the record at hand goes on without it: only this member can record the cutover.
    if (!followsSource(situation)) return situation.missingState ? this.run?.cutOver(situation) : this.run?.stop();

    this.run?.cutOver(situation);
    if (!this.run || this.run.isOverFor(RETRY_AFTER_MS)) {
      this.run = new FollowingRun(this.node, { ...this.parts, source, generation, earlier: this.run?.report });
    }
    if (JSON.stringify(this.run.source) !== JSON.stringify(source)) this.run.stop();
  }
}
