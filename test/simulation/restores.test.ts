// The seed of a restore fails just as the founders start, which few random runs would hit.
import type { Activity } from './clock';
import type { Member } from './member';
import { Operator } from './operator';
import { simulate } from './simulate';
import type { World } from './world';

/** Restores a cluster of three, strikes its seed as soon as `isTime` holds, and returns how many members were removed. */
async function play(
  seed: number,
  isTime: (member: Member, token: string) => boolean,
  strike: (member: Member, world: World) => void,
): Promise<number> {
  const { violation, counts } = await simulate(seed, {
    profile: { size: 3, version: '3.5.33', startsFrom: 'nothing', faultKinds: [] },
    *script(story, world): Activity {
      yield* story.create();
      yield* story.mend();
      world.clock.spawn(new Operator(world).restore(true));
      const generation = () => world.store.record!.generation!;
      const seedMember = () => world.members.find(({ self }) => self.volumeId === generation().seedVolumeId)!;
      while (generation().number === 1 || !isTime(seedMember(), generation().token)) yield 0.02;
      expect(generation().origin?.founders).toHaveLength(3);
      strike(seedMember(), world);
      yield* story.mend();
      expect(generation().number).toBe(2);
    },
  });
  expect(violation).toBeUndefined();
  return counts.get('step: removeMember') ?? 0;
}

describe.each([0, 1, 2])('with seed %d', (seed) => {
  test('a restore ends though its seed loses the data that it has just put in place', async () => {
    const hasAdopted = ({ volume }: Member, token: string) =>
      volume.note.dataToken === token && volume.data !== undefined;
    expect(await play(seed, hasAdopted, (member, world) => world.faults.inflict('data deleted', member))).toBe(1);
  });

  test('a seed that reboots first takes its place among the founders, and does not join anew', async () => {
    expect(
      await play(
        seed,
        () => true,
        (member, world) => world.reboot(member, 60),
      ),
    ).toBe(0);
  });
});
