import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { prefixRange, showKey } from '../../../lib/model/replication/key-range';
import {
  isInRuns,
  judgeKey,
  LedgerPage,
  mergeRuns,
  whyAnotherSource,
  type Run,
} from '../../../lib/model/replication/migration';
import { flattenV2, V2Node } from '../../../lib/model/replication/v2-tree';

const entry = (value: string, lease = '0') => ({ key: Buffer.from('k'), value: Buffer.from(value), lease });

test.each([
  ['put', entry('a'), undefined, ''],
  ['same', entry('a'), entry('a'), ''],
  ['put', entry('a'), entry('a'), 'adopt'],
  ['same', entry('a'), entry('a'), 'adopt ours'],
  ['conflict', entry('a'), entry('b'), 'adopt'],
  ['conflict', entry('a', '5'), entry('a'), ''],
  ['put', entry('a'), entry('b'), 'ours'],
  ['put', entry('a'), entry('b'), 'overwrite'],
  ['delete', undefined, entry('b'), 'ours'],
  ['leave', undefined, entry('b'), 'overwrite'],
  ['delete', undefined, entry('b'), 'delete'],
  ['conflict', entry('a'), entry('b'), 'delete'],
])('case %#: %s', (verdict, source, target, given) => {
  const policy = {
    overwrite: given.includes('overwrite'),
    deleteOthers: given.includes('delete'),
    adopt: given.includes('adopt'),
  };
  expect(judgeKey(source, target, given.includes('ours'), policy)).toBe(verdict);
});

test('merged runs hold exactly the revisions that went in', () => {
  const run = fc.tuple(fc.nat(60), fc.nat(4)).map(([first, length]): Run => [first, first + length]);
  const holds = (runs: Run[], revision: number) =>
    isInRuns(mergeRuns(runs), revision) === runs.some(([first, last]) => first <= revision && revision <= last);
  fc.assert(fc.property(fc.array(run), fc.nat(70), holds), { seed: 1, numRuns: 500 });
});

const fixture = (name: string) => JSON.parse(readFileSync(join(__dirname, '../../fixtures', name), 'utf8'));

test.each(['migrate-v1/ledger-page.json', 'migrate-source-v1/source.json'])(
  'the ledger page %s opens whole',
  (name) => {
    expect(LedgerPage.parse(fixture(name))).toEqual(fixture(name));
  },
);

test.each<[string, object | undefined, string, RegExp | undefined]>([
  ['is as it was', {}, 'then moved', undefined],
  ['is as it was, but the revision is lower', {}, 'then behind', /at revision 50, and that one had reached 51/],
  ['was not there', undefined, 'then', /did not have "\/a"/],
  ['had another value', { hash: 'other' }, 'then', /did not have/],
  ['has another value with no later write', { hash: 'other' }, '', /did not have/],
  ['has gone back', { modified: 6 }, '', /did not have/],
  ['was created at another time', { created: 3, modified: 60 }, '', /did not have/],
  ['has been updated', { modified: 51, hash: 'other' }, '', undefined],
  ['has been created again', { created: 51, modified: 51 }, '', undefined],
  ['has been deleted', undefined, '', undefined],
  ['is missing at another URL', undefined, 'moved', /was at https:\/\/10.0.0.5:2379/],
])('a source whose witness %s', (_, change, given, reason) => {
  const mark = LedgerPage.parse(fixture('migrate-source-v1/source.json')).source!;
  const witness = mark.witnesses[0]!;
  const now = { revision: given.includes('behind') ? 50 : 60, urls: given.includes('moved') ? ['other'] : mark.urls };
  const sighting = { witness, found: change && { ...witness, ...change }, isThen: given.includes('then') };
  expect(whyAnotherSource(mark, now, [sighting])).toEqual(reason && expect.stringMatching(reason));
});

test('a prefix that ends in 0xff carries over, or has no end', () => {
  expect(prefixRange(Buffer.of(1, 0xff)).rangeEnd).toEqual(Buffer.of(2));
  expect(prefixRange(Buffer.of(0xff)).rangeEnd).toEqual(Buffer.of(0));
  expect([showKey(Buffer.of(0xff)), showKey(Buffer.from('é\n'))]).toEqual(['0xff', '"é\\n"']);
});

test('v2 keys that lost bytes are named, and refused if they became one', () => {
  const tree = (...keys: string[]) => [V2Node.parse({ dir: true, nodes: keys.map((key) => ({ key })) })];
  expect(flattenV2(tree('/a\ufffd', '/b')).notes.at(-1)).toMatch(/may differ from what was written: "\/a\ufffd"\.$/);
  expect(() => flattenV2(tree('/a\ufffd', '/a\ufffd'))).toThrow(/twice/);
});
