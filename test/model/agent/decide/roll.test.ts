import fc from 'fast-check';
import { decide } from '../../../../lib/model/agent/decide';
import { driftOf, nextRoll } from '../../../../lib/model/upgrades/roll';
import { member, observation, present, record, spec } from '../../examples';
import { ToyCluster } from './toy-cluster';

const starts = ({ history }: ToyCluster) => history.filter((entry) => / 3\./.test(entry));
const three = (version: string) => [version, version, version];

test('one deploy goes from 3.4 to 3.7, through the bridging patches and a raft snapshot', () => {
  const cluster = new ToyCluster('3.4.24');

  cluster.deploy('3.7.1');
  cluster.settle();

  const hops = ['3.5.33', '3.5.33 with a raft snapshot', '3.6.14', '3.6.14 with a raft snapshot', '3.7.1'];
  expect(starts(cluster).map((entry) => entry.slice(4))).toEqual(hops.flatMap(three));
  expect(cluster.record).toMatchObject({ version: '3.7.1' });
  expect(cluster.record.forcesRaftSnapshot).toBeUndefined();
  expect(cluster.record.lastSnapshots!.map(({ version }) => version)).toEqual(['3.4.24', '3.5.33', '3.6.14']);
  expect(cluster.history.slice(3).join()).toMatch(/^a-1 rehearseUpgrade,(?!.*rehearse)/);
});

test('the round for a raft snapshot keeps the old settings, since the new may need the new version', () => {
  const path = [{ version: '3.6.14', kind: 'minor' as const, needs: ['raft-snapshot' as const] }];
  const settings = { ...spec().settings, extraFlags: { 'max-learners': '2' } };

  expect(nextRoll({ ...spec(), version: '3.6.14', path, settings }, record())?.to).toEqual({
    version: '3.5.30',
    settings: record().settings,
    forcesRaftSnapshot: true,
  });
});

test('a hop checks, rehearses, pins a snapshot, takes followers first, and compares before and after the leader', () => {
  const cluster = new ToyCluster('3.4.24');

  cluster.deploy('3.5.33');
  cluster.settle();

  expect(cluster.history.slice(0, 3).sort()).toEqual(['a-0 prepareRoll', 'a-1 prepareRoll', 'a-2 prepareRoll']);
  expect(cluster.history.slice(3)).toEqual([
    ...['a-1 rehearseUpgrade', 'a-1 takeSnapshot', 'a-1 3.5.33', 'a-2 3.5.33'],
    ...['a-0 compareHashes', 'a-0 3.5.33', 'a-1 compareHashes'],
  ]);
});

test.each([
  ['prepareRoll', 0],
  ['rehearseUpgrade', 0],
  ['takeSnapshot', 0],
  ['compareHashes', 4],
] as const)('a failure of %s undoes the hop, after %i restarts, and fails the deploy', (task, restarts) => {
  const cluster = new ToyCluster('3.4.24');
  cluster.failing = task;

  cluster.deploy('3.5.33');
  cluster.settle();

  expect(cluster.versions()).toEqual(three('3.4.24'));
  expect(starts(cluster)).toHaveLength(restarts);
  expect(cluster.record.abandoned).toEqual({
    id: cluster.spec.attempt,
    reason: expect.stringContaining('it went wrong'),
  });
});

test("a downgrade is enabled through etcd's API before any restart, and cancelled if it is undone", () => {
  const cluster = new ToyCluster('3.7.1');
  cluster.crashes = (index, version) => index === 2 && version === '3.5.33';

  cluster.deploy('3.5.33');
  cluster.settle();

  const events = cluster.history.map((entry) => entry.slice(4)).filter((entry) => /^3|Downgrade/.test(entry));
  expect(events.slice(0, 5)).toEqual(['enableDowngrade', ...three('3.6.14'), 'enableDowngrade']);
  expect(events.at(-1)).toBe('cancelDowngrade');
  expect(cluster.versions()).toEqual(three('3.6.14'));
});

test('a lone member whose new binary crashes goes back', () => {
  const cluster = new ToyCluster('3.4.24', 1);
  cluster.crashes = (_, version) => version === '3.5.33';

  cluster.deploy('3.5.33');
  cluster.settle();

  expect(starts(cluster)).toEqual(['a-0 3.5.33', 'a-0 3.4.24']);
});

test('whatever the order of turns, the crash and the moment of a rollback, all members end on one version', () => {
  const story = fc.record({
    size: fc.constantFrom(3, 5),
    target: fc.constantFrom('3.5.21', '3.5.33', '3.6.14', '3.7.1'),
    crash: fc.option(fc.tuple(fc.nat(4), fc.constantFrom('3.5.33', '3.6.14', '3.7.1'))),
    turns: fc.array(fc.nat(5), { maxLength: 900, size: 'max' }),
  });
  const outcomes = new Set<string>();
  fc.assert(
    fc.property(story, ({ size, target, crash, turns }) => {
      const cluster = new ToyCluster('3.5.32', size);
      cluster.crashes = (index, version) => index === crash?.[0] && version === crash[1];
      cluster.deploy(target);
      for (const turn of turns) void (turn === 5 ? cluster.tick() : cluster.turn(turn % size));

      cluster.deploy('3.5.32', true);
      cluster.settle();

      const { version, roll, claim, forcesRaftSnapshot } = cluster.record;
      expect([roll, claim, forcesRaftSnapshot]).toEqual([undefined, undefined, undefined]);
      expect(cluster.versions()).toEqual(Array(size).fill(version));
      expect(driftOf(cluster.spec, cluster.record) === undefined).toBe(version === '3.5.32');
      outcomes.add(version);
    }),
    { seed: 5, numRuns: 120 },
  );
  expect([...outcomes].sort()).toEqual(['3.5.32', '3.6.14', '3.7.1']);
});

describe('the last member', () => {
  const to = { version: '3.6.14', settings: spec().settings };
  const all = ['vol-0', 'vol-1', 'vol-2'];
  const roll = {
    attempt: 'attempt',
    to,
    kind: 'minor' as const,
    needs: [],
    prepared: all,
    snapshot: 's',
    moved: all.slice(1),
  };
  const next = (change: Parameters<typeof observation>[0], rolling = {}) =>
    decide(
      observation({
        spec: present({ ...spec(), soakSeconds: 60 }),
        record: present(record({ roll: { ...roll, ...rolling } })),
        disk: { installedVersions: ['3.5.30', '3.6.14'] },
        gateOpen: true,
        ...change,
      }),
    );

  test('waits out the soak', () => {
    expect(next({ steadySeconds: 59 })).toMatchObject({ kind: 'wait', reason: expect.stringContaining('60 s') });
    expect(next({ steadySeconds: 60 })).toMatchObject({ kind: 'compareHashes' });
  });

  test('stays put while another is down', () => {
    const members = [member(0), member(1), member(2, { healthy: false })];
    expect(next({ steadySeconds: 99, members })).toEqual({ kind: 'wait', reason: 'a-2 to be a healthy voter' });
  });

  test('goes forward again if its old binary says that the version has risen after all', () => {
    const service = { state: 'crashing', reason: 'etcd exits: cluster cannot be downgraded', forSeconds: 1 } as const;
    expect(next({ service, local: undefined, members: undefined }, { undo: 'it crashed' })).toMatchObject({
      record: {
        version: '3.6.14',
        roll: undefined,
        abandoned: { reason: expect.stringContaining('point of no return') },
      },
    });
  });

  test('that has taken its turn but not yet restarted stays on the old binary in a rollback', () => {
    expect(next({ gateOpen: false, machinesSettled: true }, { attempt: 'earlier', moved: all })).toMatchObject({
      record: { roll: { moved: all.slice(1) } },
    });
  });

  test('leaves word that the version may have risen, which only a reading of it takes back', () => {
    const answer = { id: 'attempt 3.6.14 compare before' };
    expect(next({ steadySeconds: 60, note: { answer } })).toMatchObject({ record: { roll: { mayHaveRisen: true } } });
    const undoing = { undo: 'it crashed', moved: all, mayHaveRisen: true };
    expect(next({ members: undefined }, undoing)).toMatchObject({ record: { roll: { mayHaveRisen: true } } });
    expect(next({ clusterVersion: '3.5.0' }, undoing)).toMatchObject({ record: { roll: { mayHaveRisen: undefined } } });
  });

  test('undoes nothing while CloudFormation may be replacing machines', () => {
    const note = { started: { ...to, acceptsClients: true } };
    const undoing = { undo: 'it crashed', moved: ['vol-0'] };
    expect(next({ note, gateOpen: false, machinesSettled: false }, undoing)).toMatchObject({ kind: 'wait' });
    expect(next({ note, gateOpen: false, machinesSettled: true }, undoing)).toMatchObject({
      record: { claim: { member: 'a-0' } },
    });
  });
});
