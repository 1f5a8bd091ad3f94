import { PLANTED_BUGS } from './planted-bugs';
import { simulate } from './simulate';

const MOST_SEEDS = 300;

test.each(Object.entries(PLANTED_BUGS))(
  'finds the bug: %s',
  async (_, { judgement, breaks, showsIn: profile }) => {
    let seed = 0;
    while (seed < MOST_SEEDS && (await simulate(seed, { judgement, profile })).violation?.invariant !== breaks) seed++;

    expect(seed).toBeLessThan(MOST_SEEDS);
    expect((await simulate(seed, { profile })).violation).toBeUndefined();
  },
  300_000,
);
