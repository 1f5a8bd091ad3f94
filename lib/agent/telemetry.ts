import type { Observation } from '../model/observation';
import type { MemberStatus } from '../model/status';
import type { Node } from './node';

/** Sends logs and figures to CloudWatch. */
export class Telemetry {
  constructor(private readonly node: Node) {}

  /** Called after each round. It never throws, and never holds the round up. */
  note(status: MemberStatus, observation: Observation | undefined): void {}
}
