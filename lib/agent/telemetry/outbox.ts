import type { LogStream } from '../../aws/log-streams';
import type { MonitoringConfig } from '../../model/monitoring/config';
import { logBatches, type LogEvent } from '../../model/monitoring/log-batches';
import type { Node } from '../node';

/** Events on their way to CloudWatch Logs. What has been accepted is not sent again when a later request fails. */
export class Outbox {
  private readonly waiting: { source: string; events: LogEvent[] }[] = [];

  /** Past `most` requests, the oldest are dropped. */
  constructor(
    private readonly node: Pick<Node, 'self' | 'log' | 'logStreams'>,
    private readonly most = Infinity,
  ) {}

  add(source: string, events: readonly LogEvent[]): void {
    this.waiting.push(...logBatches(events).map((batch) => ({ source, events: batch })));
    this.waiting.splice(0, this.waiting.length - this.most);
  }

  /** Returns once it is empty. */
  async send({ logGroup, cluster }: MonitoringConfig): Promise<void> {
    const { self, log, logStreams } = this.node;
    for (let next = this.waiting[0]; next; this.waiting.shift(), next = this.waiting[0]) {
      const stream: LogStream = { logGroupName: logGroup, logStreamName: `${cluster}/${self.name}/${next.source}` };
      const refusal = await logStreams.put(stream, next.events);
      if (refusal) log.ongoing('refused', 'warn', `CloudWatch Logs refused some events: ${refusal}`);
    }
  }
}
