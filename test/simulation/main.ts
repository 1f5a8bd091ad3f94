// `npm run simulate -- [--seed N] [--runs N] [--bug NAME]`. Exits 1 if a run fails, and 2 on a wrong argument.
import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { addCounts, limitsExceeded } from './limits';
import { PLANTED_BUGS } from './planted-bugs';
import { PAIR_EVERY, simulate } from './simulate';

const DEFAULT_RUNS = 1_000;
const SEEDS = 2 ** 32;

function wholeNumberFrom(least: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) < SEEDS) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${SEEDS - 1}.`);
  };
}

const options = new Command('npm run simulate --')
  .description('Runs the agents of whole clusters under faults, and checks the invariants.')
  .option('--seed <N>', 'the first seed (default: a random one). Alone, it prints that one run', wholeNumberFrom(0))
  .option('--runs <N>', `how many seeds to run (default: ${DEFAULT_RUNS})`, wholeNumberFrom(1))
  .option('--standby', 'play only runs with a primary and a standby')
  .addOption(
    new Option('--bug <name>', 'plant a bug, and stop at the first failure').choices(Object.keys(PLANTED_BUGS)),
  )
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts<{ seed?: number; runs?: number; bug?: string; standby?: boolean }>();

async function main(): Promise<void> {
  const { seed: firstSeed = randomInt(SEEDS / 2), runs = options.seed === undefined ? DEFAULT_RUNS : 1, bug } = options;
  const judgement = bug ? PLANTED_BUGS[bug]?.judgement : undefined;
  const totals = new Map<string, number>();
  let [done, failures, simulatedSeconds] = [0, 0, 0];

  while (done < runs && !(bug && failures > 0)) {
    const stride = options.standby ? PAIR_EVERY : 1;
    const seed = (stride * (Math.ceil(firstSeed / stride) + done++)) % SEEDS;
    const { violation, counts, seconds } = await simulate(seed, {
      judgement,
      trace: runs === 1 ? console.log : undefined,
    });
    addCounts(totals, counts);
    simulatedSeconds += seconds;
    if (!violation) continue;
    failures++;
    console.log(`Seed ${seed} breaks: ${violation.message}`);
    if (runs > 1) console.log(`  To see it: npm run simulate -- --seed ${seed}${bug ? ` --bug "${bug}"` : ''}`);
  }

  if (runs > 1 && !bug) {
    for (const what of [...totals.keys()].sort()) console.log(`${String(totals.get(what)).padStart(10)}  ${what}`);
  }
  const excesses = bug ? [] : limitsExceeded(totals, done);
  for (const excess of excesses) console.log(`The limit ${excess}.`);
  const { user, system } = process.cpuUsage();
  console.log(
    `${failures} of ${done} runs from seed ${firstSeed} failed. They simulated ${(simulatedSeconds / 3600).toFixed(1)} hours in ${((user + system) / 1e6).toFixed(1)} s of CPU time.`,
  );
  process.exitCode = failures + excesses.length > 0 ? 1 : 0;
}

void main();
