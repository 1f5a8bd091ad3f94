/** Where AWS does not document its behaviour, a test chooses which reading the sandbox plays. */
export interface Readings {
  /** What becomes of a signal for a resource that CloudFormation has not started on. */
  readonly earlySignals: 'refused' | 'lost' | 'kept';
  /** Whether a rollback follows `DependsOn` or runs against it. A value is always restored before its users. */
  readonly rollbackOrder: 'forward' | 'reverse';
  /** Whether a launch template is rolled back by adding a version, which also rolls groups the update never reached. */
  readonly launchTemplateRollback: 'new-version' | 'old-version';
}

export const DEFAULT_READINGS: Readings = {
  earlySignals: 'refused',
  rollbackOrder: 'forward',
  launchTemplateRollback: 'new-version',
};
