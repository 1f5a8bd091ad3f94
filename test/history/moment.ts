import type { SnapshotInput } from '../../lib/model/decide/step';

/** As a staging job gives it. */
export type Moment = NonNullable<SnapshotInput['moment']>;

export const LATEST = 'latest';
