import { foundersFor, stagingWaitsFor } from '../../../lib/model/restore/founders';
import { chooseWorker } from '../../../lib/model/restore/rebuild';
import type { MemberStatus } from '../../../lib/model/state/status';
import { record, reports, spec, status } from '../examples';

const staged = { token: 'r1', source: 's3://backups/p/k', sha256: 'f', revision: 100, firstRevision: 1_000_000_200 };
const serving = (index: number, change: Partial<MemberStatus> = {}) =>
  status(index, { volume: 'mounted', canFound: true, transferKey: `age${index}`, ...change });
const onNewMachine = (index: number) =>
  status(index, { phase: 'preparing', acceptsClients: false, volume: 'detached', etcd: undefined });
const viewOf = (...statuses: Parameters<typeof reports>) => ({
  members: spec().members,
  record: record(),
  reports: reports(...statuses),
});
const founders = foundersFor(viewOf(serving(0), serving(1), serving(2)));
const waitsFor = (...statuses: Parameters<typeof reports>) =>
  stagingWaitsFor(viewOf(...statuses), 'r1', 'a-0', founders);

test('a member whose last report has outlived its machine is neither a founder nor the first choice for work', () => {
  const missing = { votersDown: ['a-0'] };
  const view = viewOf(serving(0), serving(1, missing), serving(2, missing));

  expect(founders).toHaveLength(3);
  expect(foundersFor(view)).toBeUndefined();
  expect(chooseWorker(view, () => true)?.member.name).toBe('a-2');
});

test('a restore waits for every sound founder to stage it', () => {
  const done = [serving(0, { staged }), serving(1, { staged })];

  expect(waitsFor(...done, serving(2))).toMatch(/^a-2 to check the snapshot/);
  expect(waitsFor(...done, serving(2, { staged }))).toBeUndefined();
});

test.each<[string, Parameters<typeof reports>[number], string[]]>([
  ['has stopped reporting', [serving(2), 91], []],
  ['reports from a new machine that lacks the volume', onNewMachine(2), []],
  ['cannot be reached by the others', serving(2), ['a-2']],
  ['has a fault', serving(2, { fault: 'its volume is full' }), []],
  ['could not stage it', serving(2, { answer: { id: 'r1', failure: 'no room' } }), []],
])('once a quorum has staged, a restore goes on without a founder that %s', (_, third, votersDown) => {
  expect(waitsFor(serving(0, { staged, votersDown }), serving(1, { staged, votersDown }), third)).toBeUndefined();
  expect(waitsFor(serving(0, { staged, votersDown }), serving(1, { votersDown }), third)).toMatch(/^a-1 to check/);
});

test('an unsound founder is waited for while the quorum needs it', () => {
  const unsound = serving(1, { phase: 'recovering' });

  expect(waitsFor(serving(0, { staged }), unsound, onNewMachine(2))).toMatch(/^a-1 to check/);
});

test('a restore ends at once when its seed goes down, or too many founders do', () => {
  expect(() => waitsFor(onNewMachine(0), serving(1, { staged }), serving(2, { staged }))).toThrow(
    /^a-0: it went down .* run the restore again/,
  );
  expect(() => waitsFor(serving(0, { staged }), onNewMachine(1), onNewMachine(2))).toThrow(/^a-1: .*; a-2: /);
});
