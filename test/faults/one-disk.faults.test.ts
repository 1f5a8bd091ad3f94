import { STACK } from '../support/story';
import { allBut, FaultStory, MEMBERS, MOUNT_POINT } from './fault-story';

const story = new FaultStory();

const idOf = async (member: string) => (await story.client.members()).find(({ name }) => name === member)!.id;
const deviceOf = (volumeId: string) => `/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_${volumeId.replace('-', '')}`;

/** Of each member. They pass for a root disk with no file system, and for the volume of another cluster's member. */
const strangersOf = (member: string) => ['b1a', 'f11'].map((kind) => `vol-0${kind}${member.at(-1)!.repeat(13)}`);

async function attachStrangers(member: string): Promise<void> {
  for (const volumeId of strangersOf(member)) {
    await story.tier.createVolume({ volumeId, sizeGiB: 1, encrypted: false });
    await story.hostOf(member).attachVolume(volumeId);
    await story.eventually('its device', async () => story.inside(member, `ls ${deviceOf(volumeId)}`));
  }
  await story.inside(member, `mkfs.xfs -q -L cdk-etcd ${deviceOf(strangersOf(member)[1]!)}`);
}

/** Formatting and mounting both write near the start. */
function hashStrangers(member: string): Promise<string[]> {
  const hash = (volumeId: string) =>
    story.inside(member, `test -b ${deviceOf(volumeId)}; head -c 16M ${deviceOf(volumeId)} | sha256sum`);
  return Promise.all(strangersOf(member).map(hash));
}

async function loseDisk(member: string, beforeReplacing = async () => {}): Promise<void> {
  const id = await idOf(member);

  await story.cutPowerAndWipe([member]);

  await story.untilReported([member], `run cdk-etcd member replace for ${member}`);
  await story.expectWaiting([member], 'reads as blank but has held data');
  await story.untilWritesThrough(allBut(member));
  await beforeReplacing();
  expect(await story.json('member', 'replace', STACK, member, '--yes')).toEqual({ member, joined: true });
  expect(await idOf(member)).not.toBe(id);
}

story.fault("the leader's data directory is deleted", async () => {
  const [leader] = await story.ranks();
  const id = await idOf(leader);

  await story.deleteDataDirectories([leader]);

  await story.untilWritesThrough(MEMBERS);
  expect(await idOf(leader)).not.toBe(id);
});

story.fault('the leader loses power and its disk', async () => loseDisk((await story.ranks())[0]));

let crowded: string;

story.fault('a follower loses power and its disk, and its new machine has two more disks', async () => {
  [, crowded] = await story.ranks();
  let hashes: string[] = [];

  await loseDisk(crowded, async () => {
    await attachStrangers(crowded);
    hashes = await hashStrangers(crowded);
  });

  expect(await hashStrangers(crowded)).toEqual(hashes);
});

story.fault('three disks get their NVMe names in all six orders', async () => {
  for (const member of allBut(crowded)) await attachStrangers(member);
  const hashes = await Promise.all(MEMBERS.map(hashStrangers));

  for (const isReversed of [false, true]) {
    for (const [place, member] of MEMBERS.entries()) {
      const others = isReversed ? strangersOf(member).reverse() : strangersOf(member);
      story.hostOf(member).numberVolumes(others.toSpliced(place, 0, story.volumeOf(member)));
    }

    await story.reboot(MEMBERS);

    await story.untilWritesThrough(MEMBERS);
    const mounted = MEMBERS.map((member) => story.inside(member, `findmnt -no SOURCE ${MOUNT_POINT}`));
    expect(await Promise.all(mounted)).toEqual(['/dev/nvme0n1', '/dev/nvme1n1', '/dev/nvme2n1']);
    expect(await Promise.all(MEMBERS.map(hashStrangers))).toEqual(hashes);
  }
});
