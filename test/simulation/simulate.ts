import { round } from '../../lib/model/agent/round';
import { messageOf } from '../../lib/model/errors';
import type { Activity } from './clock';
import { Violation } from './invariants';
import { PairStory } from './pair-story';
import { chooseProfile, forPair, type Profile } from './profile';
import { Random } from './random';
import { Story } from './story';
import { World, type Judgement } from './world';

const SHIPPED: Judgement = { round, stamp: (clock, ...given) => clock.stamp(...given), client: (client) => client };

/** One seed in so many has a primary and a standby. */
export const PAIR_EVERY = 8;

export interface Options {
  /** Stands in for the shipped code. */
  readonly judgement?: Partial<Judgement>;
  /** Overrules what the seed would choose. */
  readonly profile?: Partial<Profile>;
  /** In place of the story that the profile outlines. */
  readonly script?: (story: Story, world: World) => Activity;
  readonly trace?: (line: string) => void;
}

export interface Run {
  readonly violation?: Violation;
  readonly counts: ReadonlyMap<string, number>;
  readonly seconds: number;
}

export async function simulate(seed: number, options: Options = {}): Promise<Run> {
  const random = new Random(seed);
  const hasStandby = options.profile
    ? options.profile.followsCopy !== undefined
    : !options.script && seed % PAIR_EVERY === 0;
  const chosen = chooseProfile(random);
  const profile = { ...(hasStandby ? forPair(chosen, random) : chosen), ...options.profile };
  const world = new World(random, profile, { ...SHIPPED, ...options.judgement }, options.trace);
  const story = new Story(world);
  world.note(JSON.stringify(profile));
  let violation: Violation | undefined;
  try {
    await world.clock.run(options.script?.(story, world) ?? (hasStandby ? new PairStory(world) : story).run());
  } catch (cause) {
    if (!(cause instanceof Violation)) throw new Error(`Seed ${seed} could not be run: ${messageOf(cause)}`, { cause });
    violation = cause;
  }
  return { violation, counts: world.counts, seconds: world.clock.now };
}
