import { Random } from '../simulation/random';
import type { Habits } from './clients';

export type Episode =
  | { readonly kind: 'work' | 'idle' | 'snapshot'; readonly ms: number }
  /** With `compacts`, a client keeps compacting at the head meanwhile. */
  | { readonly kind: 'freeze' | 'kill'; readonly ms: number; readonly ranks: number[]; readonly compacts: boolean }
  /** A freeze of the shipper that begins with more writes than one segment of the log holds. */
  | { readonly kind: 'flood'; readonly ms: number }
  | { readonly kind: 's3'; readonly ms: number; readonly fails: S3Failure; readonly compacts: boolean }
  /** For `ms` the new generation can upload nothing. A frozen shipper wakes up in it. */
  | { readonly kind: 'restore'; readonly ms: number; readonly freezesShipper: boolean };

export type S3Failure = 'everything' | 'uploads' | 'some';

export interface Plan {
  readonly etcd: '3.4' | 'default';
  readonly maxDelayMs: number;
  readonly habits: Habits;
  readonly episodes: readonly Episode[];
}

/** A seed fixes the plan. What falls in which instant is still up to the machine. */
export function planOf(seed: number): Plan {
  const random = new Random(seed);
  const lasting = (least: number, most: number) => Math.round(random.between(least, most));
  const habits = {
    largeValues: random.chance(0.4),
    leases: random.chance(0.7),
    access: random.chance(0.6),
    compactions: random.chance(0.5),
  };
  const fault = (): Episode => {
    const kind = random.pick(['freeze', 'freeze', 'kill', 'kill', 's3', 'restore'] as const);
    const [ms, compacts] = [lasting(2_000, 5_000), habits.compactions && random.chance(0.6)];
    if (kind === 'restore') return { kind, ms: random.pick([0, ms]), freezesShipper: random.chance(0.3) };
    if (kind === 's3') return { kind, ms, compacts, fails: random.pick(['everything', 'uploads', 'some']) };
    if (kind === 'freeze' && habits.largeValues && !compacts) return { kind: 'flood', ms: ms + 1_000 };
    return { kind, ms, compacts, ranks: random.pick([[0], [0], [0], [0, 1], [1]]) };
  };
  const calm = (): Episode[] => [
    { kind: 'work', ms: lasting(2_000, 3_000) },
    { kind: random.pick(['work', 'idle', 'snapshot'] as const), ms: lasting(2_500, 3_500) },
  ];
  // One fault may follow another before the log has recovered.
  const trouble = (): Episode[] => [...(random.chance(0.25) ? [fault()] : []), fault(), ...calm()];
  const troubles = Array.from({ length: random.pick([0, 1, 1, 2, 2, 2]) }, trouble);
  const episodes = [...calm(), ...troubles.flat()];
  return { etcd: seed % 3 === 0 ? '3.4' : 'default', maxDelayMs: random.pick([500, 1_000]), habits, episodes };
}
