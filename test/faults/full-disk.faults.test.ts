import { Size } from 'aws-cdk-lib';
import { allBut, FaultStory, MEMBERS, MOUNT_POINT } from './fault-story';

const story = new FaultStory();

const FILLER = `${MOUNT_POINT}/filler`;

/** Reserves blocks without writing them, since the tier keeps its disks in memory. */
async function fill(member: string): Promise<void> {
  const script = `mkdir -p ${FILLER}
    for size in 4G 256M 16M 1M 64K 4K; do
      while fallocate --length $size ${FILLER}/$RANDOM$RANDOM 2> /dev/null; do :; done
    done
    ! head -c 1M /dev/zero > ${FILLER}/proof`;
  expect(await story.inside(member, script)).toContain('No space left on device');
}

/** etcd has room set aside for its log, and notices only once its database has to grow. */
async function untilEtcdRunsOut(members: string[]): Promise<void> {
  const hasRunOut = (member: string) =>
    story.inside(member, `journalctl -u cdk-etcd-server --since=@${since} | grep -c 'no space left on device'`);
  const since = Math.floor(Date.now() / 1000);
  await story.eventually('etcd to run out of space', async () => {
    const put = () => story.client.etcdctl(['put', '--command-timeout=2s', 'bulk', 'x'.repeat(120_000)]);
    await Promise.allSettled([put(), put(), put()]);
    return Promise.all(members.map(hasRunOut));
  });
}

story.fault("the leader's disk fills up, it reboots, and room is made", async () => {
  const [[leader], members] = [await story.ranks(), await story.client.members()];

  await fill(leader);

  await untilEtcdRunsOut([leader]);
  await story.untilReported([leader], 'no space left on device');
  await story.untilWritesThrough(allBut(leader));
  await story.reboot([leader]);
  await story.untilLogged(leader, /agent started[^]*no space left on device/);
  await story.inside(leader, `rm -r ${FILLER}`);
  await story.untilWritesThrough(MEMBERS);
  // A full disk is no damage, so the member keeps its data and its id.
  expect(await story.client.members()).toEqual(members);
});

story.fault('every disk fills up, and a deploy makes the volumes larger', async () => {
  const members = await story.client.members();

  await Promise.all(MEMBERS.map(fill));

  await untilEtcdRunsOut((await story.ranks()).slice(0, 1));
  await story.untilStatus('the outage', ({ health }) => health === 'unavailable');
  await story.deploy({ nodeGroups: [{ name: 'a', volumeSize: Size.gibibytes(40) }] });
  await story.untilWritesThrough(MEMBERS);
  expect(await story.client.members()).toEqual(members);
});
