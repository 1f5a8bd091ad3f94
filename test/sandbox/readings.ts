/** Where AWS does not document its behaviour, a test chooses which reading the sandbox plays. */
export interface Readings {
  /** What becomes of a signal for a resource that CloudFormation has not started on. */
  readonly earlySignals: 'refused' | 'lost' | 'kept';
  /** Whether a rollback follows `DependsOn` or runs against it. A value is always restored before its users. */
  readonly rollbackOrder: 'forward' | 'reverse';
  /**
   * Whether a rollback goes back to a launch template's old version or adds one, which also rolls groups that the update
   * never reached. With `read-afresh` it goes back, and the next update takes the failed version for the latest.
   */
  readonly launchTemplateRollback: 'old-version' | 'read-afresh' | 'new-version';
  /** For the whole account, with a burst of five seconds' worth. */
  readonly cloudFormationCallsPerSecond: number;
  /** The ARN of the key that encrypts a volume that names none, if the account has its own. */
  readonly defaultEbsKey?: string;
}

export const DEFAULT_READINGS: Readings = {
  earlySignals: 'refused',
  rollbackOrder: 'forward',
  launchTemplateRollback: 'old-version',
  cloudFormationCallsPerSecond: Infinity,
};
