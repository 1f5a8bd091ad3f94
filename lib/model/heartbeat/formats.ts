import * as z from 'zod';

export const HEARTBEAT_FORMAT = 1;

/** The properties of the attempt resource. Numbers are coerced because CloudFormation hands them over as strings. */
export const WaitTerms = z.looseObject({
  /** The logical ids of the wait conditions, in order. There are several when the wait is longer than 12 hours. */
  links: z.array(z.string()).min(1),
  /** After this long in one link, the watchdog moves a healthy wait on to the next. */
  handOverSeconds: z.coerce.number(),
  heartbeatTimeoutSeconds: z.coerce.number(),
  progressTimeoutSeconds: z.coerce.number().optional(),
  /** A hash of the inputs. A worker that was given another leaves this attempt alone. */
  inputs: z.string().optional(),
});
export type WaitTerms = z.infer<typeof WaitTerms>;

/** One time that CloudFormation waits. Heartbeats and outcomes are filed under its id, so none settles another. */
export const Attempt = WaitTerms.extend({
  format: z.number(),
  id: z.string(),
  stackId: z.string(),
  /** CloudFormation has deleted the wait. */
  withdrawn: z.boolean().optional(),
});
export type Attempt = z.infer<typeof Attempt>;

export const Progress = z.looseObject({
  phase: z.string().optional(),
  done: z.number().optional(),
  total: z.number().optional(),
  /** Shown to people. A change in it does not count as progress. */
  detail: z.string().optional(),
  /** Differs each time the command is started, as after a reboot, when its count may begin again. */
  run: z.string().optional(),
});
export type Progress = z.infer<typeof Progress>;

/** `beat` differs each time, which is all that the watchdog looks at: it trusts no clock but its own. */
export const Heartbeat = Progress.extend({ format: z.number(), beat: z.string() });
export type Heartbeat = z.infer<typeof Heartbeat>;

export const Outcome = z.looseObject({ format: z.number(), succeeded: z.boolean(), reason: z.string().optional() });
export type Outcome = z.infer<typeof Outcome>;

/** What the watchdog remembers from one minute to the next. */
export const Watch = z.looseObject({
  format: z.number(),
  attempt: z.string(),
  checkedAtMs: z.number(),
  link: z.string(),
  linkSinceMs: z.number(),
  beat: z.string().optional(),
  silentSeconds: z.number(),
  run: z.string().optional(),
  phase: z.string().optional(),
  mostDone: z.number().optional(),
  stalledSeconds: z.number(),
  /** The wait is over, and needs no more watching. */
  finished: z.boolean().optional(),
});
export type Watch = z.infer<typeof Watch>;

export type WaitState =
  /** CloudFormation has not reached the wait, or is between two of its links. */
  | { readonly state: 'pending' }
  | { readonly state: 'open'; readonly link: string }
  | { readonly state: 'passed' | 'failed' };

export interface Verdict {
  readonly succeeded: boolean;
  readonly reason?: string;
}
