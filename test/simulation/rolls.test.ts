// Chosen deploys, played in the simulator. Its invariants hold throughout.
import { trustEachOther } from '../../lib/model/certificates/trust';
import { driftOf } from '../../lib/model/upgrades/roll';
import type { Activity } from './clock';
import type { Template } from './handlers';
import { simulate } from './simulate';
import type { Outcome } from './stack';
import type { World } from './world';

interface Play {
  readonly from: string;
  readonly to: Partial<Template>;
  readonly seed?: number;
  readonly size?: number;
  readonly first?: Partial<Template>;
  /** Runs beside the deploy. */
  readonly meanwhile?: (world: World) => Activity | void;
}

async function play({ from: version, to, seed = 0, size = 3, first, meanwhile }: Play) {
  let [world, outcome, leader] = [undefined as unknown as World, undefined as unknown as Outcome, ''];
  const { violation } = await simulate(seed, {
    profile: { size, version, startsFrom: 'nothing', faultKinds: [] },
    *script(story, given) {
      world = given;
      yield* story.create(first);
      yield* story.mend();
      leader = world.etcd.servers[0]!.leader!.member.name;
      world.deeds.length = 0;
      const activity = meanwhile?.(world);
      if (activity) world.clock.spawn(activity);
      // So that a failure does not count as that of a calm deploy.
      world.faults.lasting++;
      outcome = yield* story.deploy({ ...story.current(), ...to });
      world.faults.lasting--;
      yield* story.mend();
    },
  });
  expect(violation).toBeUndefined();
  const { deeds, store, members } = world;
  const starts = deeds.map((deed) => deed.slice(4)).filter((deed) => deed.startsWith('3.'));
  return {
    outcome,
    leader,
    deeds,
    starts,
    store,
    record: store.record!,
    running: members.map(({ server }) => server!.config),
  };
}

const three = (value: string) => [value, value, value];
const versions = (running: { version: string }[]) => running.map(({ version }) => version);
const crashing = (version: string, only?: string) => (world: World) =>
  void (world.faults.badRelease = { version, only });

test('one deploy goes from 3.4 to 3.7, through the bridging patches and a raft snapshot', async () => {
  const { starts, record, deeds } = await play({ from: '3.4.24', to: { version: '3.7.1' } });

  expect(starts).toEqual(
    ['3.5.33', '3.5.33 with a raft snapshot', '3.6.14', '3.6.14 with a raft snapshot', '3.7.1'].flatMap(three),
  );
  expect([record.version, record.forcesRaftSnapshot]).toEqual(['3.7.1', undefined]);
  expect(record.lastSnapshots!.map(({ version }) => version)).toEqual(['3.4.24', '3.5.33', '3.6.14']);
  expect(deeds.filter((deed) => deed.includes('rehearse'))).toEqual([deeds[3]]);
});

test('a hop checks, rehearses, pins a snapshot, takes followers first, and compares before and after the leader', async () => {
  const { deeds, leader } = await play({ from: '3.4.24', to: { version: '3.5.33' } });

  expect(deeds.map((deed) => deed.slice(4))).toEqual([
    ...three('prepareRoll'),
    ...['rehearseUpgrade', 'takeSnapshot', '3.5.33', '3.5.33', 'compareHashes', '3.5.33', 'compareHashes'],
  ]);
  expect(deeds.at(-2)).toBe(`${leader} 3.5.33`);
});

test.each([
  ['prepareRoll', 0],
  ['rehearseUpgrade', 0],
  ['takeSnapshot', 0],
  ['compareHashes', 4],
])('a failure of %s undoes the hop, after %i restarts, and fails the deploy', async (task, restarts) => {
  const meanwhile = (world: World) => void (world.faults.failingTask = task);
  const { running, starts, outcome } = await play({ from: '3.4.24', to: { version: '3.5.33' }, meanwhile });

  expect(versions(running)).toEqual(three('3.4.24'));
  expect(starts).toHaveLength(restarts);
  expect(outcome).toEqual({ result: 'failed', reason: expect.stringContaining(`${task} went wrong`) });
});

test("a downgrade is enabled through etcd's API before any restart, and cancelled if it is undone", async () => {
  const { deeds, running } = await play({
    from: '3.7.1',
    to: { version: '3.5.33' },
    meanwhile: crashing('3.5.33', 'a-2'),
  });

  const events = deeds.map((deed) => deed.slice(4)).filter((deed) => /^3|Downgrade/.test(deed));
  expect(events.slice(0, 5)).toEqual(['enableDowngrade', ...three('3.6.14'), 'enableDowngrade']);
  expect(events.at(-1)).toBe('cancelDowngrade');
  expect(versions(running)).toEqual(three('3.6.14'));
});

test('a downgrade goes on if its agent dies just after enabling it', async () => {
  function* meanwhile(world: World): Activity {
    while (!world.etcd.servers[0]!.data!.log.isDowngrading) yield 0.001;
    for (const member of world.members) world.startAgent(member, 1);
  }
  const { deeds, outcome } = await play({ from: '3.7.1', to: { version: '3.6.14' }, meanwhile });

  expect(deeds.filter((deed) => deed.endsWith('enableDowngrade'))).toHaveLength(2);
  expect(outcome).toEqual({ result: 'complete' });
});

test('a lone member whose new binary crashes goes back', async () => {
  const { starts } = await play({ from: '3.4.24', to: { version: '3.5.33' }, size: 1, meanwhile: crashing('3.5.33') });

  expect(starts).toEqual(['3.5.33', '3.4.24']);
});

function cancellingAfter(deeds: number) {
  return function* (world: World): Activity {
    yield* world.clock.until(() => world.deeds.length >= deeds, Infinity);
    world.stack.cancel();
  };
}

test('wherever a rollback cuts in, all members end on one version, and any drift is told', async () => {
  const outcomes = new Set<string>();
  for (let seed = 0; seed < 14; seed++) {
    const { record, running, store } = await play({
      from: '3.5.33',
      to: { version: '3.7.1' },
      seed,
      meanwhile: cancellingAfter(3 * seed),
    });

    expect(versions(running)).toEqual(three(record.version));
    expect(record.forcesRaftSnapshot).toBeUndefined();
    expect(driftOf(store.spec!, record) === undefined).toBe(record.version === store.spec!.version);
    outcomes.add(record.version);
  }
  expect([...outcomes].sort()).toEqual(['3.5.33', '3.6.14', '3.7.1']);
});

test.each([
  ['a', 'ab'],
  ['ab', 'ba'],
  ['ba', 'b'],
])('members trust each other at every step from the CAs %s to %s, wherever a rollback cuts in', async (from, to) => {
  // The signer comes first.
  const stage = (names: string) => ({
    settings: { quotaBytes: 1, trust: { signer: names[0]!, trusted: [...names].sort() } },
  });
  for (const seed of [3, 4, 5, 6]) {
    let isTrustWhole = true;
    function* meanwhile(world: World): Activity {
      world.clock.spawn(cancellingAfter(seed)(world));
      const { etcd, clock } = world;
      yield* clock.until(
        () =>
          !(isTrustWhole &&= etcd.servers.every((a) => etcd.servers.every((b) => trustEachOther(a.config, b.config)))),
        Infinity,
      );
    }
    const { running, store } = await play({ from: '3.5.33', first: stage(from), to: stage(to), seed, meanwhile });

    expect(isTrustWhole).toBe(true);
    expect(running.map(({ settings }) => settings)).toEqual(Array(3).fill(store.spec!.settings));
  }
});
