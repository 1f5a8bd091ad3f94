import { Fence } from '../../etcd/fence';
import { fenceToLift } from '../../model/agent/decide/handover';
import type { Situation } from '../../model/agent/decide/situation';
import type { RecordedFence } from '../../model/state/record';
import type { Spec } from '../../model/state/spec';
import type { Node } from '../node';
import { withSide } from './sides';
import { StandingJob } from './standing-job';

const RETRY_AFTER_MS = 2_000;

/** Raises the fences that this member is asked for, and lifts any that has been given up. */
export class Fences {
  liftedId?: string;
  private raised?: RecordedFence;
  private hasStarted = false;
  private readonly lifting: StandingJob;

  /** `wake` asks for a round at once. */
  constructor(
    private readonly node: Node,
    private readonly wake: () => void,
  ) {
    this.lifting = new StandingJob(node.log, 'lift the fence', RETRY_AFTER_MS);
  }

  consider({ record, spec }: Situation): void {
    // The agent before this one may have raised it late.
    if (!this.hasStarted && record.abandoned) this.raised = { id: record.abandoned.id, on: 'source' };
    this.hasStarted = true;
    const recorded = fenceToLift(record, this.raised);
    if (!recorded) return this.lifting.stop();
    const { id, on } = recorded;
    this.lifting.keep([id, id === this.raised?.id, spec.sourceCluster], async () => {
      await withSide(this.node, spec, on, (cluster) => new Fence(cluster, id).lift());
      this.node.log.write('info', `lifted the ${on}'s fence`);
      this.liftedId = id;
      if (id === this.raised?.id) this.raised = undefined;
      this.wake();
    });
  }

  /** Returns the revision at which the fence holds, and leaves it up. */
  raise(
    spec: Spec,
    recorded: RecordedFence,
    signal: AbortSignal,
    check: (revision: number) => Promise<void>,
  ): Promise<number> {
    const { id, on } = recorded;
    return withSide(this.node, spec, on, async (cluster) => {
      const fence = new Fence(cluster, id);
      await cluster.id();
      signal.throwIfAborted();
      try {
        const revision = await fence.raise();
        this.node.log.write('info', `fenced the ${on}`, { revision });
        if (await fence.hasRival()) {
          throw new Error(
            `The ${on} is fenced already, so another cluster may have taken over from it. See etcdctl alarm list.`,
          );
        }
        await check(revision);
        signal.throwIfAborted();
        if (await fence.holdsAt(revision)) return revision;
        throw new Error(`The ${on} went on past its fence, as it does if an alarm is raised or disarmed meanwhile.`);
      } catch (error) {
        // Nothing rests on it yet, so writers need not wait for the record. If this fails, the record has it lifted.
        await fence.lift().catch(() => undefined);
        throw error;
      } finally {
        this.raised = recorded;
      }
    });
  }
}
