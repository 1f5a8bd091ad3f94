import type { MonitoringConfig } from '../../model/monitoring/config';
import type { LogPage } from '../machine-logs';
import type { Node } from '../node';
import { Outbox } from './outbox';

/** All of the machine's logs that the agent ever holds. */
export const PAGE_BYTES = 256 * 1024;

/** Copies what the agent and etcd print to CloudWatch Logs, a page at a time and at least once. */
export class LogForwarder {
  private readonly outbox: Outbox;
  private page?: LogPage;

  constructor(private readonly node: Pick<Node, 'self' | 'log' | 'logStreams' | 'host'>) {
    this.outbox = new Outbox(node);
  }

  /** Returns whether there was anything to send, and so may be more. */
  async forward(config: MonitoringConfig): Promise<boolean> {
    if (!this.page) {
      const { lines } = (this.page = await this.node.host.logs.read(PAGE_BYTES));
      for (const name of ['agent', 'etcd']) {
        this.outbox.add(
          name,
          lines.filter(({ source }) => source === name),
        );
      }
    }
    const { page } = this;
    await this.outbox.send(config);
    await page.commit();
    this.page = undefined;
    return page.lines.length > 0;
  }
}
