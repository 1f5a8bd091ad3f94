import {
  CreateLogStreamCommand,
  PutLogEventsCommand,
  type CloudWatchLogsClient,
} from '@aws-sdk/client-cloudwatch-logs';
import type { LogEvent } from '../model/monitoring/log-batches';
import { deadline, hasErrorName } from './client-config';

export interface LogStream {
  readonly logGroupName: string;
  readonly logStreamName: string;
}

/** Streams of CloudWatch Logs, each created when it is first written to. */
export class LogStreams {
  constructor(private readonly client: CloudWatchLogsClient) {}

  /** By AWS's clock, once the SDK has found this machine's to be wrong. An alarm does not see a point that is misdated. */
  now(): number {
    return Math.round(Date.now() + this.client.config.systemClockOffset);
  }

  /** Sends one of `logBatches`. Returns why CloudWatch will never take some of it, if so, and throws if it may yet. */
  async put(stream: LogStream, logEvents: LogEvent[]): Promise<string | undefined> {
    try {
      return await this.send(stream, logEvents);
    } catch (error) {
      if (!hasErrorName(error, 'ResourceNotFoundException')) throw error;
    }
    await this.client.send(new CreateLogStreamCommand(stream), deadline()).catch((error: unknown) => {
      if (!hasErrorName(error, 'ResourceAlreadyExistsException')) throw error;
    });
    return this.send(stream, logEvents);
  }

  private async send(stream: LogStream, logEvents: LogEvent[]): Promise<string | undefined> {
    try {
      const command = new PutLogEventsCommand({ ...stream, logEvents });
      const { rejectedLogEventsInfo } = await this.client.send(command, deadline());
      return Object.keys(rejectedLogEventsInfo ?? {}).length > 0
        ? 'they are too old, or dated in the future'
        : undefined;
    } catch (error) {
      if (hasErrorName(error, 'InvalidParameterException')) return error.message;
      throw error;
    }
  }
}
