import type { SnapshotInput } from '../../lib/model/agent/decide/step';

/** As a staging job gives it. */
export type Moment = NonNullable<SnapshotInput['moment']>;

export const LATEST = 'latest';
