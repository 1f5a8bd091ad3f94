import type { Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import { isFilled, type Span } from '../../model/history/segments';
import type { ChangeLog } from '../../snapshots/change-log';
import type { Node } from '../node';
import type { SnapshotTaker } from './snapshot-taker';

const RETRY_AFTER_MS = 30_000;

/** One cluster's log goes on after a gap, whoever left it, and is of use only from the next snapshot. This takes that. */
export class GapBridge {
  private gaps: Span[] = [];
  private notedUpTo = 0;
  private dueAtMs = 0;

  constructor(
    private readonly node: Pick<Node, 'log'>,
    private readonly changeLog: ChangeLog,
    private readonly snapshots: Pick<SnapshotTaker, 'takeUnlessPast'>,
  ) {}

  /** `graceMs` is how long another member may yet take to ship those revisions, which it had read in time. */
  note(gap: Span, graceMs: number): void {
    if (gap.last <= this.notedUpTo) return;
    if (this.gaps.length === 0) this.dueAtMs = performance.now() + graceMs;
    this.gaps.push(gap);
    this.notedUpTo = gap.last;
  }

  consider(situation: Situation): void {
    if (this.gaps.length === 0 || performance.now() < this.dueAtMs) return;
    const gaps = [...this.gaps];
    this.dueAtMs = Infinity;
    this.bridge(situation, gaps).then(
      () => ([this.gaps, this.dueAtMs] = [this.gaps.slice(gaps.length), 0]),
      (error: unknown) => {
        this.dueAtMs = performance.now() + RETRY_AFTER_MS;
        this.node.log.write('error', `the snapshot after a gap in the change log failed: ${messageOf(error)}`);
      },
    );
  }

  private async bridge(situation: Situation, gaps: readonly Span[]): Promise<void> {
    const [{ clusterId, first }] = gaps as [Span];
    const segments = await this.changeLog.from(clusterId, first);
    const open = gaps.findLast((gap) => !isFilled(gap, segments));
    if (open) await this.snapshots.takeUnlessPast(situation, open.last);
  }
}
