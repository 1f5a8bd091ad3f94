import { setTimeout as sleep } from 'node:timers/promises';
import { holdsCopy } from '../../model/agent/decide/copy';
import type { Situation } from '../../model/agent/decide/situation';
import { LeaseKeeper } from '../../replication/lease-keeper';
import type { Node } from '../node';
import { StandingJob } from './standing-job';

const LEARN_EVERY_MS = 500;

/** Every member keeps a copy's leases alive, so that the copy outlasts the loss of the member that follows the source. */
export class CopyLeases {
  private readonly keeping: StandingJob;

  constructor(private readonly node: Node) {
    this.keeping = new StandingJob(node.log, 'renew leases', LEARN_EVERY_MS);
  }

  consider(situation: Situation | undefined): void {
    if (!situation || !holdsCopy(situation)) return this.keeping.stop();
    this.keeping.keep([situation.record.generation?.token], (signal) => this.keep(signal));
  }

  private async keep(signal: AbortSignal): Promise<void> {
    const { etcd, self } = this.node;
    const copy = etcd.cluster([self.address], { name: 'the copy' });
    const keeper = new LeaseKeeper(copy);
    try {
      await keeper.start();
      while (await sleep(LEARN_EVERY_MS, true, { signal }).catch(() => false)) await keeper.learn();
    } finally {
      copy.close();
      await keeper.stop();
    }
  }
}
