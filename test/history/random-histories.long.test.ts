// CDK_ETCD_SEEDS chooses the histories, such as 17 or 1-200, and CDK_ETCD_SEEDS_AT_ONCE how many are played at a time.
import { processTier, Sandbox } from '../sandbox';
import { ensureTools } from '../sandbox/tools';
import { bundleAgent } from './agent-process';
import { Play, type Played } from './play';

const SEEDS = seedsOf(process.env.CDK_ETCD_SEEDS ?? '1-8');
const AT_ONCE = Number(process.env.CDK_ETCD_SEEDS_AT_ONCE ?? 8);
const TIMEOUT_MS = 10 * 60_000;

let sandbox: Sandbox;
const played = new Map<number, Promise<Played>>();

function seedsOf(range: string): number[] {
  const [first, last = first] = /^\d+(-\d+)?$/.test(range) ? range.split('-').map(Number) : [];
  if (first === undefined || last! < first) throw new Error(`Set CDK_ETCD_SEEDS to such as 17 or 1-200, not ${range}.`);
  return Array.from({ length: last! - first + 1 }, (_, index) => first + index);
}

beforeAll(async () => {
  sandbox = await Sandbox.start({ tier: processTier({ boot: () => undefined }) });
  const world = { sandbox, program: bundleAgent(sandbox.directory, sandbox.env), builds: (await ensureTools()).etcd };
  const starts: (() => Promise<void>)[] = [];
  for (const seed of SEEDS) {
    played.set(seed, new Promise((resolve) => starts.push(() => new Play(world, seed).run().then(resolve))));
  }
  // A history mostly waits, so each lane takes the next as soon as it is free.
  const lane = async () => {
    while (starts.length > 0) await starts.shift()!();
  };
  for (let count = 0; count < AT_ONCE; count++) void lane();
}, TIMEOUT_MS);

afterAll(async () => {
  await Promise.all(played.values());
  await sandbox.stop();
}, TIMEOUT_MS);

test.each(SEEDS)(
  'seed %i: each restore gives what was there, or is refused with cause',
  async (seed) => {
    const { failure, verdicts } = await played.get(seed)!;

    if (failure) throw new Error(failure);
    expect(verdicts.filter(({ refusal }) => !refusal)).not.toEqual([]);
  },
  TIMEOUT_MS,
);

test(
  'most moments are restored, and many had no cause to be refused',
  async () => {
    const verdicts = (await Promise.all(played.values())).flatMap((each) => each.verdicts);
    const tally = new Map<string, number>();
    for (const { refusal, excuse = 'clear of faults' } of verdicts) {
      // Its wording shows a breakdown that passed for a refusal.
      const outcome = refusal?.split('. ')[0]!.replace(/\d[\w:.-]*/g, 'N') ?? 'restored';
      tally.set(`${excuse}: ${outcome}`, (tally.get(`${excuse}: ${outcome}`) ?? 0) + 1);
    }
    const lines = [...tally].sort().map(([what, count]) => `${String(count).padStart(5)}  ${what}\n`);
    process.stdout.write(lines.join(''));

    expect(verdicts.filter(({ refusal }) => !refusal).length).toBeGreaterThan(verdicts.length / 2);
    expect(verdicts.filter(({ excuse }) => !excuse).length).toBeGreaterThan(verdicts.length / 4);
  },
  TIMEOUT_MS,
);
