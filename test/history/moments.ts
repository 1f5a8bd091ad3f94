import type { Moment } from '../../lib/model/snapshots/log/moment';
import type { Random } from '../simulation/random';
import { excuseFor } from './oracle';
import type { Life, Span } from './record';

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

  /** In or just after a fault, or the start of a generation. */
  troubled(): Moment {
    const troubles = this.lives.flatMap((life) => life.troubles).filter(({ what }) => !what.includes('stalled'));
    // The first is the start of everything, where there is little to get wrong.
    if (troubles.length < 2) return this.any();
    const { fromMs, toMs } = this.random.pick(troubles.slice(1));
    return this.within({ fromMs: fromMs - 500, toMs: toMs + 1_000 });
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
