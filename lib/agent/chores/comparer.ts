import { compareMembers } from '../../etcd/compare-members';
import type { Observation } from '../../model/agent/decide/observation';
import type { Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import { describeDivergence } from '../../model/upkeep/divergence';
import type { Node } from '../node';
import { withClients } from '../observe/with-clients';
import { Eligibility, rankOf } from './eligibility';

/** Also the wait for the first, so that agents that are replaced often still get to it. */
const RETRY_AFTER_MS = 5 * 60_000;

/** Compares the members' data on a schedule. The healthy member with the lowest id does. */
export class Comparer {
  divergedIds: readonly string[] = [];
  /** What the last comparison found. It stands for one interval, so that a person hears of it even once it is healed. */
  problem?: string;
  private readonly eligibility = new Eligibility();
  private last = { atMs: performance.now(), isConclusive: false };
  private isBusy = false;

  constructor(private readonly node: Node) {}

  consider(observation: Observation): void {
    const situation = this.eligibility.note(observation);
    if (!situation || this.isBusy) return;
    const everyMs = (situation.spec.upkeep?.compareEverySeconds ?? Infinity) * 1000;
    const pauseMs = this.last.isConclusive ? everyMs : Math.min(everyMs, RETRY_AFTER_MS);
    const isDue = performance.now() - this.last.atMs >= pauseMs;
    const isMyJob = everyMs !== Infinity && rankOf(situation) === 0;
    if (everyMs === Infinity || (isDue && !isMyJob)) [this.divergedIds, this.problem] = [[], undefined];
    if (!isDue || !isMyJob || !canCompare(situation)) return;
    this.isBusy = true;
    void this.compare(situation).then((isConclusive) => {
      this.last = { atMs: performance.now(), isConclusive };
      this.isBusy = false;
    });
  }

  private async compare({ members = [] }: Situation): Promise<boolean> {
    const { log } = this.node;
    try {
      const divergence = await withClients(this.node, members, compareMembers);
      this.divergedIds = divergence?.memberIds ?? [];
      this.problem = divergence && describeDivergence(divergence, members);
      log.write(divergence ? 'error' : 'info', this.problem ?? "the members' data is the same");
      return true;
    } catch (error) {
      log.write('warn', `cannot compare the members' data: ${messageOf(error)}`);
      return false;
    }
  }
}

/** A majority means nothing unless all have a say, and two versions may hash differently. */
function canCompare({ members = [], record }: Situation): boolean {
  return members.length > 1 && members.every(({ healthy }) => healthy) && !record.roll && !record.claim;
}
