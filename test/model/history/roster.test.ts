import fc from 'fast-check';
import type { Moment } from '../../../lib/model/history/moment';
import { accessDifferences, leasesAfter, versionOf, type Access } from '../../../lib/model/history/roster';
import { chooseRoster, type Sighting } from '../../../lib/model/history/roster-choice';
import { RosterJournal } from '../../../lib/model/history/roster-journal';
import { START } from '../snapshots/examples';
import { segment, taken } from './examples';

const accessOf = (revision: number): Access => ({ enabled: false, revision, users: [], roles: [] });
const at = (ms: number) => ({ at: new Date(START + ms).toISOString() });

type Row = [ms: number, revision: number, accessRevision: number, leases?: number[]];

function journalOf(rows: Row[], journal = new RosterJournal()) {
  for (const [ms, revision, accessRevision, leases = []] of rows) {
    const access = accessOf(accessRevision);
    const look = { atMs: START + ms, revision, accessVersion: versionOf(access) };
    journal.note({ look, floor: look, access, leases: new Map(leases.map((id) => [String(id), 60])) });
  }
  return journal;
}

function choose(agents: Row[][], moment: Moment, revision: number, looks: Sighting[] = []) {
  const base = taken(0, { accessVersion: versionOf(accessOf(1)) }).manifest;
  const rosters = agents.map((rows) => journalOf(rows).pending());
  const { roster, accessDoubt } = chooseRoster({ base, rosters, looks }, { moment, revision });
  return accessDoubt ?? [roster?.access.revision, [...(roster?.leases.keys() ?? [])].join()];
}

test('a moment has the last roster from before it', () => {
  const agent: Row[] = [
    [100, 5, 1, [1]],
    [5000, 5, 1, [1]],
    [5300, 5, 2, [2]],
    [9000, 5, 2, [2]],
    [9300, 5, 3, []],
  ];
  expect([50, 4000, 8000, 9300].map((ms) => choose([agent], at(ms), 5))).toEqual([
    [undefined, ''],
    [1, '1'],
    [2, '2'],
    [3, ''],
  ]);
  expect([choose([agent], { revision: 5 }, 5), choose([agent], { at: 'latest' }, 5)]).toEqual([
    [undefined, ''],
    [3, ''],
  ]);
});

test('a change of access that may have come before a restored write is restored with it', () => {
  const agent: Row[] = [
    [100, 5, 1],
    [400, 9, 2],
  ];
  expect([choose([agent], { revision: 6 }, 6), choose([agent], at(200), 6)]).toEqual([
    [2, ''],
    [2, ''],
  ]);
  expect(choose([agent], at(200), 5)).toEqual([1, '']);
});

test('a change that no agent saw leaves the time between two looks in doubt, and no other', () => {
  const [killed, next]: Row[][] = [[[100, 5, 1]], [[9000, 9, 2]]];
  const stillThen = [{ atMs: START + 3000, revision: 7, accessVersion: versionOf(accessOf(1)) }];
  const chosen = (moment: Moment, revision: number) => choose([killed!, next!], moment, revision, stillThen);
  expect([chosen(at(2000), 6), chosen({ revision: 7 }, 7), chosen(at(9500), 9)]).toEqual([
    [1, ''],
    [1, ''],
    [2, ''],
  ]);
  expect([chosen(at(6000), 8), chosen({ revision: 8 }, 8)]).toEqual(
    Array(2).fill(expect.stringContaining('no agent saw')),
  );
});

test('a roster that is lost is missed, and the one before does not stand for it', () => {
  const looks = [{ atMs: START + 3000, revision: 7, accessVersion: versionOf(accessOf(2)) }];
  expect(choose([[[100, 5, 1]]], { at: 'latest' }, 7, looks)).toContain('the log has lost how');
});

test('a change that a snapshot met after it began casts no doubt on a moment in between', () => {
  const met = {
    atMs: START + 900,
    revision: 5,
    accessVersion: versionOf(accessOf(2)),
    by: { atMs: START + 1200, revision: 5 },
  };
  const held = { atMs: START + 950, revision: 5, accessVersion: versionOf(accessOf(1)) };
  const moment = { at: new Date(START + 1000).toISOString() };
  expect(choose([[[100, 5, 1]]], moment, 5, [met, held])).toEqual([1, '']);
});

test('a change counts from when anything saw it, though its roster is dated a moment later', () => {
  const seen = { atMs: START + 1100, revision: 5, accessVersion: versionOf(accessOf(2)) };
  const agent: Row[] = [
    [100, 5, 1],
    [1000, 5, 1],
    [1300, 5, 2],
    [1600, 5, 2, [7]],
  ];
  expect(choose([agent], at(1150), 5, [seen])).toEqual([2, '']);
});

test("what is shipped ends with the last look's leases, whatever was shipped before", () => {
  const looks = fc.array(fc.record({ leases: fc.uniqueArray(fc.nat(8)), ships: fc.boolean() }), { minLength: 1 });
  const property = fc.property(looks, (rounds) => {
    const journal = new RosterJournal();
    let logged: string[] = [];
    for (const [index, { leases, ships }] of rounds.entries()) {
      const pending = journalOf([[index * 300, 5, 1, leases]], journal).pending();
      if (pending.length === 0 || (!ships && index < rounds.length - 1)) continue;
      logged = [...leasesAfter(pending).keys()];
      journal.forgetUpTo(pending.at(-1)!);
    }
    expect([logged.sort(), journal.pending()]).toEqual([rounds.at(-1)!.leases.map(String).sort(), []]);
  });
  fc.assert(property, { seed: 13 });
});

test("a stand-in keeps a change of access that the shipper's last roster just missed", () => {
  const journal = journalOf([
    [100, 5, 1, [1]],
    [400, 5, 2, [1]],
  ]);
  journal.forgetWhatIsIn(segment(5, 5, { kind: 'roster', at: 0, accessVersion: versionOf(accessOf(1)) }));
  expect(journal.pending()).toMatchObject([{ access: { revision: 2 }, granted: [['1', 60]] }]);
});

test('differences name users and roles, as text that is safe for a terminal, and show no hash', () => {
  const stored = (entries: object): Access['users'] =>
    Object.entries(entries).map(([name, value]) => [btoa(name), btoa(value)]);
  const backup = {
    ...accessOf(1),
    users: stored({ root: 'h1', ann: 'h2', 'gone\x1b': 'h3' }),
    roles: stored({ r: '1' }),
  };
  const present = {
    ...accessOf(9),
    enabled: true,
    users: stored({ root: 'h1', ann: 'h4', bob: 'h5' }),
    roles: stored({ r: '2' }),
  };
  expect(accessDifferences(backup, present)).toEqual([
    'auth is off in the backup',
    'user "ann" has another password or other roles in the backup',
    'user "gone\\u001b" is only in the backup',
    'user "bob" is not in the backup',
    'role "r" has other permissions in the backup',
  ]);
});
