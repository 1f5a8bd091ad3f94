import { FAULT_KINDS } from './faults';
import { PLANTED_BUGS } from './planted-bugs';
import { simulate } from './simulate';

const BATCH = 100;
const MOST_SEEDS_FOR_A_BUG = 300;

test(`${BATCH} runs keep every invariant, and between them meet every fault and outcome`, () => {
  const runs = Array.from({ length: BATCH }, (_, seed) => simulate(seed));

  expect(runs.flatMap(({ violation }, seed) => (violation ? `seed ${seed}: ${violation.message}` : []))).toEqual([]);
  const met = new Set(runs.flatMap(({ counts }) => [...counts.keys()]));
  const expected = [
    ...FAULT_KINDS.map((kind) => `fault: ${kind}`),
    ...['complete', 'failed', 'refused'].map((result) => `update: ${result}`),
    ...['restore', 'recover', 'replace'].map((kind) => `request: ${kind}`),
  ];
  expect(expected.filter((what) => !met.has(what))).toEqual([]);
});

test('a seed reproduces its run, and another seed does not', () => {
  const traceOf = (seed: number): string[] => {
    const lines: string[] = [];
    simulate(seed, { trace: (line) => lines.push(line) });
    return lines;
  };
  expect(traceOf(7)).toEqual(traceOf(7));
  expect(traceOf(7)).not.toEqual(traceOf(8));
});

test.each(Object.entries(PLANTED_BUGS))('finds the bug: %s', (_, { judgement, breaks, showsIn: profile }) => {
  let seed = 0;
  while (seed < MOST_SEEDS_FOR_A_BUG && simulate(seed, { judgement, profile }).violation?.invariant !== breaks) seed++;

  expect(seed).toBeLessThan(MOST_SEEDS_FOR_A_BUG);
  expect(simulate(seed, { profile }).violation).toBeUndefined();
});

test('a step that the simulator does not model is an error, and not a pass', () => {
  const decide = () => ({ kind: 'growVolume', volumeId: 'vol-1' }) as const;
  expect(() => simulate(0, { judgement: { decide } })).toThrow(/Seed 0.*does not model the step growVolume/);
});
