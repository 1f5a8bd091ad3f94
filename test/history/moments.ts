import type { Random } from '../simulation/random';
import type { Moment } from './moment';
import { excuseFor } from './oracle';
import { widen, type Life, type Span } from './record';

const TRIES = 50;

/** Picks the moments of a finished history to restore. */
export class Moments {
  constructor(
    private readonly lives: readonly Life[],
    private readonly random: Random,
  ) {}

  any(): Moment {
    const { lives, random } = this;
    if (random.chance(0.7)) return this.within({ fromMs: lives[0]!.fromMs, toMs: lives.at(-1)!.toMs });
    const { revisions, settledRevision = Infinity } = random.pick(lives);
    const written = revisions.slice(1).filter(({ revision }) => revision <= settledRevision);
    return written.length > 0 ? { revision: random.pick(written).revision } : this.any();
  }

  /** One that must not be refused, if there is one to be found. */
  clear(): Moment {
    return Array.from({ length: TRIES }, () => this.any()).find((each) => !excuseFor(this.lives, each)) ?? this.any();
  }

  /** Late in a fault or in the start of a generation, where a wrong answer is furthest from the right one, or around it. */
  troubled(): Moment {
    const { random } = this;
    const troubles = this.lives.flatMap((life) => life.troubles).filter(({ what }) => !what.includes('stalled'));
    // The first is the start of everything, where there is little to get wrong.
    const weighted = troubles.slice(1).flatMap((each) => (each.kind === 'standIn' ? [each] : [each, each, each]));
    if (weighted.length === 0) return this.any();
    const trouble = random.pick(weighted);
    const lateHalf = { fromMs: (trouble.fromMs + trouble.toMs) / 2, toMs: trouble.toMs };
    return this.within(random.chance(0.6) ? lateHalf : widen(trouble, 1_000));
  }

  /** The first write after a change of access, which must bring that change with it. */
  afterAccessChange(): Moment {
    const revisions = this.lives.flatMap(({ accessChanges, revisions, settledRevision }) =>
      accessChanges
        .slice(1)
        .map(({ afterRevision }) => afterRevision + 1)
        .filter((revision) => revision <= (settledRevision ?? revisions.at(-1)!.revision)),
    );
    return revisions.length > 0 ? { revision: this.random.pick(revisions) } : this.any();
  }

  private within({ fromMs, toMs }: Span): Moment {
    const atMs = this.random.between(Math.max(fromMs, this.lives[0]!.fromMs), Math.min(toMs, this.lives.at(-1)!.toMs));
    return { at: new Date(atMs).toISOString() };
  }
}
