import type { Readings } from '../sandbox';
import type { Story } from './story';

const group = (name: string, members: number) => ({ nodeGroups: [{ name, members }] });

/** Each starts from the one before, and the first from a single member. */
export const RESHAPES = [
  { title: 'from one member to three', props: group('a', 3), members: 'a-0 a-1 a-2' },
  { title: 'from three to five', props: group('a', 5), members: 'a-0 a-1 a-2 a-3 a-4' },
  { title: 'from five to three', props: group('a', 3), members: 'a-0 a-1 a-2' },
  { title: 'from group a to group b', props: group('b', 3), members: 'b-0 b-1 b-2' },
] as const;
export const SINGLE_MEMBER = group('a', 1);

export async function memberNames(story: Story): Promise<string> {
  return (await (await story.etcd()).members()).map(({ name }) => name).join(' ');
}

/** Tells of each reshape that fails after the gate, and is rolled back in this order, and then of it succeeding. */
export function tellReshapes(story: Story, order: Readings['rollbackOrder']): void {
  story.chapter('a cluster begins with one member', async () => {
    await story.deploy(SINGLE_MEMBER);

    expect(await memberNames(story)).toBe('a-0');
  });

  for (const { title, props, members } of RESHAPES) {
    story.chapter(`going ${title} is rolled back in ${order} order, and loses nothing`, async () => {
      const [before, writer] = [await (await story.etcd()).members(), await story.startWriting()];

      await story.deployAndFailAfterGate(props, order);

      expect(await (await story.etcd()).members()).toEqual(before);
      expect(story.machines()).toHaveLength(before.length);
      expect(await writer.lostKeys()).toEqual([]);
    });

    story.chapter(`going ${title} succeeds under writes`, async () => {
      const writer = await story.startWriting();

      await story.deploy(props);

      expect(await memberNames(story)).toBe(members);
      expect(story.machines()).toHaveLength(members.split(' ').length);
      expect(await writer.lostKeys()).toEqual([]);
    });
  }
}
