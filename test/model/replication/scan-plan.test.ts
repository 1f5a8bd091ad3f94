import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { ALL_KEYS, prefixRange, type KeyRange } from '../../../lib/model/replication/key-range';
import { planAfter, planScan, type ScanPlan } from '../../../lib/model/replication/scan-plan';

/** Keys are in Latin-1, whose strings sort as their bytes do. */
const bytesOf = (key: string) => Buffer.from(key, 'latin1');

/** Where a range starts and ends among sorted keys. */
function boundsOf(keys: readonly string[], { key, rangeEnd }: KeyRange): [number, number] {
  const indexOf = (bound: Buffer) => {
    const text = bound.toString('latin1');
    let [low, high] = [0, keys.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (keys[middle]! < text) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return [indexOf(key), rangeEnd.equals(ALL_KEYS.rangeEnd) ? keys.length : indexOf(rangeEnd)];
}

/** Follows a plan over sorted keys. `walked` is how many entries of its index etcd would visit. */
function scanned(keys: readonly string[], range: KeyRange, limit: number, miscount = (count: number) => count) {
  const result = { keys: [] as string[], asked: [] as KeyRange[], walked: 0 };
  for (let plan: ScanPlan | undefined = planScan(range); plan;) {
    if (result.asked.push(plan.next) > 10_000) throw new Error('The scan does not end.');
    const [from, to] = boundsOf(keys, plan.next);
    const page = keys.slice(from, Math.min(to, from + limit));
    result.keys.push(...page);
    result.walked += to - from;
    const kvs = page.map((key) => ({ key: bytesOf(key) }));
    plan = planAfter(plan, { kvs, more: to - from > limit, count: miscount(to - from) }, limit);
  }
  return result;
}

test('a scan gives each key of its range once and in order, and asks for nothing outside it, whatever the counts say', () => {
  const text = (minLength: number, maxLength: number) =>
    fc.string({ unit: fc.constantFrom('\0', '\x01', '/', 'a', 'b', '\xfe', '\xff'), minLength, maxLength });
  const key = fc.tuple(fc.constantFrom('', '\0\0\0', '/a/a/a/', '\xff\xff'), text(1, 5)).map((parts) => parts.join(''));
  const keys = fc.uniqueArray(key, { maxLength: 300, size: 'max' }).map((each) => each.sort());
  const range = fc.oneof(
    text(0, 2).map((prefix) => prefixRange(bytesOf(prefix))),
    fc
      .uniqueArray(key, { minLength: 2, maxLength: 2 })
      .map((ends) => ends.sort().map(bytesOf))
      .map(([start, end]) => ({ key: start!, rangeEnd: end! })),
  );
  // Other writers make a count stale.
  const factor = fc.constantFrom(1, 1, 0, 1000);
  const property = fc.property(keys, range, fc.integer({ min: 1, max: 4 }), factor, (all, wanted, limit, by) => {
    const result = scanned(all, wanted, limit, (count) => count * by);
    expect(result.keys).toEqual(all.slice(...boundsOf(all, wanted)));
    const isOpen = (end: Buffer) => end.equals(ALL_KEYS.rangeEnd);
    const isWithin = ({ key: start, rangeEnd }: KeyRange) =>
      start.compare(wanted.key) >= 0 &&
      (isOpen(rangeEnd) || start.compare(rangeEnd) < 0) &&
      (isOpen(wanted.rangeEnd) || (!isOpen(rangeEnd) && rangeEnd.compare(wanted.rangeEnd) <= 0));
    expect(result.asked.filter((each) => !isWithin(each))).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

const noise = (index: number, encoding: 'hex' | 'binary') => createHash('md5').update(String(index)).digest(encoding);

test.each<[string, (index: number) => string]>([
  ['Kubernetes objects', (index) => `/registry/pods/team-${index % 20}/service-${noise(index, 'hex')}`],
  ['numbers under a long prefix', (index) => `/${'long/'.repeat(10)}${String(index).padStart(10, '0')}`],
  ['big-endian numbers', (index) => `\0\0\0\0\0\0${String.fromCharCode(index >> 8, index & 0xff)}`],
  ['random bytes', (index) => noise(index, 'binary')],
])('a scan of %s walks the index a few times over, in few more reads than it has pages', (_, keyOf) => {
  const [count, limit] = [40_000, 50];
  const keys = Array.from({ length: count }, (__, index) => keyOf(index)).sort();
  const { asked, walked } = scanned(keys, ALL_KEYS, limit);
  expect(walked / count).toBeLessThan(10);
  expect(asked.length / (count / limit)).toBeLessThan(1.6);
});
