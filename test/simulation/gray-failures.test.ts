// Members that are neither up nor down, played in the simulator. Its invariants hold throughout.
import type { Activity } from './clock';
import type { Member } from './member';
import { simulate } from './simulate';
import type { World } from './world';

const leaderOf = (world: World) => world.members.find(({ server }) => server && server.leader === server)!;

/** Begins a fault in a whole cluster, with its leader first among the members, and waits for something to be done about it. */
async function play(seed: number, size: number, begin: (members: Member[], world: World) => unknown) {
  let result!: { afterSeconds: number; hasNewLeader: boolean; newMachines: number; restarts: number };
  const { violation } = await simulate(seed, {
    profile: { size, version: '3.5.33', startsFrom: 'nothing', faultKinds: [] },
    *script(story, world): Activity {
      yield* story.create();
      yield* story.mend();
      const { clock, members } = world;
      const [leader, machines, beganAt] = [leaderOf(world), members.map(({ machine }) => machine), clock.now];
      const newMachines = () => members.filter(({ machine }) => !machines.includes(machine)).length;
      const hasNewLeader = () => world.counts.has('leader: moved from a slow disk') && leaderOf(world) !== leader;
      world.deeds.length = 0;
      // So that a status is not required to be healthy.
      world.faults.lasting++;
      begin([leader, ...members.filter((member) => member !== leader)], world);
      while (clock.now < beganAt + 1200 && newMachines() === 0 && !hasNewLeader()) {
        clock.stir();
        yield 5;
      }
      const restarts = world.deeds.length + (world.counts.get('step: killEtcd') ?? 0);
      result = {
        afterSeconds: clock.now - beganAt,
        hasNewLeader: hasNewLeader(),
        newMachines: newMachines(),
        restarts,
      };
    },
  });
  expect(violation).toBeUndefined();
  return result;
}

const slowing = (count: number) => (members: Member[], world: World) =>
  members.slice(0, count).forEach(({ disk }) => disk.setSlow(true, world.clock.now));
const hanging = (count: number) => (members: Member[], world: World) =>
  members.slice(0, count).forEach((member) => world.halt(member));
const NOTHING = { hasNewLeader: false, newMachines: 0, restarts: 0 };

describe.each([0, 1, 2])('with seed %d', (seed) => {
  test('leadership leaves a slow disk within 30 s, and nothing restarts', async () => {
    const result = await play(seed, 3, slowing(1));
    expect(result).toMatchObject({ ...NOTHING, hasNewLeader: true });
    expect(result.afterSeconds).toBeLessThanOrEqual(30);
  });

  test.each([2, 3])('it stays if %d of three are slow, since every write would still wait for one', async (count) => {
    expect(await play(seed, 3, slowing(count))).toMatchObject(NOTHING);
  });

  test.each([
    [1, 3],
    [2, 5],
  ])('with %d of %d machines hung, one is terminated after five minutes', async (count, size) => {
    const { afterSeconds, newMachines } = await play(seed, size, hanging(count));
    expect(newMachines).toBeGreaterThan(0);
    expect(afterSeconds).toBeGreaterThan(270);
    expect(afterSeconds).toBeLessThan(390);
  });

  test('none is while the rest have no quorum', async () => {
    expect(await play(seed, 3, hanging(2))).toMatchObject(NOTHING);
  });

  test('nor one whose agent has gone while its etcd serves, nor one whose etcd is merely busy', async () => {
    const begin = ([, silent, busy]: Member[], world: World) => {
      world.clock.kill(silent!.machine!.agent);
      busy!.server!.isBusy = true;
    };
    expect(await play(seed, 5, begin)).toMatchObject(NOTHING);
  });

  test('nor one that is cut off from the others while S3 takes no report', async () => {
    const begin = (members: Member[], world: World) => {
      members[2]!.side = 1;
      world.etcd.dropBrokenLinks();
      world.store.writeStatus = () => undefined;
    };
    expect(await play(seed, 3, begin)).toMatchObject(NOTHING);
  });
});
