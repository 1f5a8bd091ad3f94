import { decide } from '../../lib/model/agent/decide';
import { groupSignal } from '../../lib/model/deploy/group-signal';
import { messageOf } from '../../lib/model/errors';
import { Violation } from './invariants';
import { chooseProfile, type Profile } from './profile';
import { Random } from './random';
import { Story } from './story';
import { World, type Judgement } from './world';

export interface Options {
  /** Stands in for the shipped functions. */
  readonly judgement?: Partial<Judgement>;
  /** Overrules what the seed would choose. */
  readonly profile?: Partial<Profile>;
  readonly trace?: (line: string) => void;
}

export interface Run {
  readonly violation?: Violation;
  readonly counts: ReadonlyMap<string, number>;
  readonly seconds: number;
}

export function simulate(seed: number, options: Options = {}): Run {
  const random = new Random(seed);
  const profile = { ...chooseProfile(random), ...options.profile };
  const world = new World(random, profile, { decide, groupSignal, ...options.judgement }, options.trace);
  world.note(JSON.stringify(profile));
  let violation: Violation | undefined;
  try {
    world.clock.run(new Story(world).run());
  } catch (cause) {
    if (!(cause instanceof Violation)) throw new Error(`Seed ${seed} could not be run: ${messageOf(cause)}`, { cause });
    violation = cause;
  }
  return { violation, counts: world.counts, seconds: world.clock.now };
}
