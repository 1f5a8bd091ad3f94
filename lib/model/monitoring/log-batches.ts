export interface LogEvent {
  readonly timestamp: number;
  readonly message: string;
}

/** PutLogEvents refuses a whole request that is over any of these. */
const MOST = { bytes: 1_048_576, events: 10_000, spanMs: 24 * 3_600_000 };
const OVERHEAD_BYTES = 26;
/** A character takes at most three bytes, so an event is well under its limit of 1 MB. */
const LONGEST_MESSAGE = 65_536;

/** Requests that CloudWatch Logs accepts: in order of time, with no empty message, and within its limits. */
export function logBatches(events: readonly LogEvent[]): LogEvent[][] {
  const batches: LogEvent[][] = [];
  let open: { events: LogEvent[]; bytes: number; firstMs: number } | undefined;
  for (const { timestamp, message: whole } of [...events].sort((a, b) => a.timestamp - b.timestamp)) {
    if (whole === '') continue;
    // Through bytes, which mends a character that the cut has halved.
    const text = Buffer.from(whole.slice(0, LONGEST_MESSAGE));
    const bytes = text.length + OVERHEAD_BYTES;
    if (
      !open ||
      open.bytes + bytes > MOST.bytes ||
      open.events.length === MOST.events ||
      timestamp - open.firstMs >= MOST.spanMs
    ) {
      open = { events: [], bytes: 0, firstMs: timestamp };
      batches.push(open.events);
    }
    open.events.push({ timestamp, message: text.toString() });
    open.bytes += bytes;
  }
  return batches;
}
