import { FAULT_KINDS, type FaultKind } from './faults';
import type { Random } from './random';

export const OPERATIONS = [
  'machines',
  'resize',
  'rename',
  'version',
  'settings',
  'restore',
  'replace',
  'snapshot',
  'wait',
] as const;
export type Operation = (typeof OPERATIONS)[number];

export const VERSIONS = ['3.4.24', '3.5.21', '3.5.33', '3.6.13', '3.6.14', '3.7.1'];

/** The outline of a run. Each has only some kinds of fault, since all at once would leave little time to do anything. */
export interface Profile {
  readonly size: number;
  readonly version: string;
  readonly startsFrom: 'nothing' | 'snapshot' | 'cluster';
  /** The chance that no client writes during an operation. */
  readonly idleRate: number;
  readonly hasAuth: boolean;
  readonly hasClients: boolean;
  /** A defragmentation takes long enough for clients to be sent elsewhere. */
  readonly isLarge: boolean;
  readonly isDestroyed: boolean;
  /** Set for a run with a standby in another Region: whether each side follows a copy in its own. */
  readonly followsCopy?: boolean;
  readonly operations: readonly Operation[];
  readonly faultKinds: readonly FaultKind[];
  /** The chance of a fault at each write that an agent makes. */
  readonly faultRate: number;
  readonly faultsDuringCreation: boolean;
  /** What AWS does not document, as the sandbox reads it. */
  readonly rollbackOrder: 'forward' | 'reverse';
  readonly launchTemplateRollback: 'new-version' | 'old-version';
}

export function chooseProfile(random: Random): Profile {
  const share = random.pick([0.15, 0.3, 0.6]);
  return {
    size: random.pick([1, 3, 3, 3, 3, 3, 5]),
    version: random.pick(VERSIONS),
    startsFrom: random.chance(0.3) ? random.pick(['snapshot', 'cluster']) : 'nothing',
    idleRate: random.pick([0, 0, 0.5, 1]),
    hasAuth: random.chance(0.3),
    hasClients: random.chance(0.3),
    isLarge: random.chance(0.5),
    isDestroyed: random.chance(0.15),
    operations: Array.from({ length: random.pick([1, 1, 2, 3]) }, () =>
      random.pick([...OPERATIONS, 'version'] as const),
    ),
    faultKinds: FAULT_KINDS.filter(() => random.chance(share)),
    faultRate: random.pick([0.02, 0.05, 0.15]),
    faultsDuringCreation: random.chance(0.25),
    rollbackOrder: random.pick(['forward', 'reverse']),
    launchTemplateRollback: random.pick(['new-version', 'old-version']),
  };
}

/** A volume that is lost takes an operator and a deploy, which the runs with one cluster play. */
export function forPair(profile: Profile, random: Random): Profile {
  return {
    ...profile,
    size: Math.min(profile.size, 3),
    version: random.pick(['3.5.33', '3.6.13']),
    startsFrom: 'nothing',
    faultsDuringCreation: false,
    followsCopy: random.chance(0.6),
    faultKinds: profile.faultKinds.filter((kind) => kind !== 'volume wiped' && kind !== 'volume gone'),
  };
}
