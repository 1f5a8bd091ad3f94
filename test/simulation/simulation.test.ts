import { readFileSync } from 'node:fs';
import { JOB_RULES } from '../../lib/model/agent/jobs';
import { FAULT_KINDS } from './faults';
import { addCounts, limitsExceeded } from './limits';
import { simulate } from './simulate';

const BATCH = 100;
/** Few runs compact ahead of the shipper, so every tenth is made to. */
const COMPACTING = { faultKinds: ['compaction', 'S3 outage'], faultRate: 0.15, idleRate: 0 } as const;

/** Every kind that `describeStep` knows, but for the three that change nothing. */
function stepKinds(): string[] {
  const source = readFileSync(require.resolve('../../lib/model/agent/decide/step.ts'), 'utf8');
  return [...source.matchAll(/case '(\w+)'/g)]
    .map(([, kind]) => kind!)
    .filter((kind) => !['idle', 'wait', 'blocked'].includes(kind));
}

test(`${BATCH} runs keep every invariant, and between them meet every fault, step, job and outcome`, async () => {
  const [totals, violations] = [new Map<string, number>(), [] as string[]];
  for (let seed = 0; seed < BATCH; seed++) {
    const { counts, violation } = await simulate(seed, seed % 10 === 1 ? { profile: COMPACTING } : {});
    addCounts(totals, counts);
    if (violation) violations.push(`seed ${seed}: ${violation.message}`);
  }

  expect([...violations, ...limitsExceeded(totals, BATCH)]).toEqual([]);
  const expected = [
    ...FAULT_KINDS.map((kind) => `fault: ${kind}`),
    ...stepKinds().map((kind) => `step: ${kind}`),
    // Copying backups touches neither etcd nor the state, so the simulator has no second bucket.
    ...Object.keys(JOB_RULES).flatMap((kind) => (kind === 'copyBackups' ? [] : `job: ${kind}`)),
    ...['complete', 'failed', 'refused'].map((result) => `update: ${result}`),
    ...['restore', 'recover', 'replace', 'snapshot', 'revert', 'cutover', 'undoCutover', 'during a deploy'].map(
      (kind) => `request: ${kind}`,
    ),
    ...['handOver', 'takeOver', 'catchUp', 'promote', 'restore on every member'].map((kind) => `request: ${kind}`),
    ...['switchover: done', 'switchover: cut short', 'region: dark', 'region: cut off'],
    ...['restored', 'refused'].map((result) => `moment: ${result}`),
  ];
  expect(expected.filter((what) => !totals.has(what))).toEqual([]);
}, 300_000);

test('a seed reproduces its run, and another seed does not', async () => {
  const traceOf = async (seed: number) => {
    const lines: string[] = [];
    await simulate(seed, { trace: (line) => lines.push(line) });
    return lines;
  };
  expect(await traceOf(7)).toEqual(await traceOf(7));
  expect(await traceOf(7)).not.toEqual(await traceOf(8));
});

test('a limit that grows past its ceiling fails the batch', () => {
  const met = (count: number) =>
    limitsExceeded(new Map([['limit: a stalled member adds itself after leaving', count]]), 1_000);
  expect([met(1), met(20)]).toEqual([[], [expect.stringContaining('came up 20 times')]]);
});

test('an error in the shipped code is not taken for a failed call', async () => {
  const round = () => (undefined as any).step;
  await expect(simulate(0, { judgement: { round } })).rejects.toThrow(/Seed 0 could not be run.*undefined/);
});
