import { Duration, Size } from 'aws-cdk-lib';
import { until, type Call } from '../sandbox';
import { hostTier, type HostMachine } from '../sandbox/tiers/host';
import { ensureTools } from '../sandbox/tools';
import { failureReasons } from '../support/deploy';
import { STACK, Story } from '../support/story';

const story = new Story({ tier: hostTier, etcd: '3.4' });

async function inside(member: string, script: string): Promise<string> {
  const { output } = await (story.machineOf(member).machine as HostMachine).exec(['bash', '-c', script]);
  return output.trim();
}

const fileSystemId = (member: string) => inside(member, 'blkid -p -o value -s UUID /dev/disk/by-id/nvme-Amazon*');

/** A drill that the outage below happens to meet fails, and is rightly reported for the next hour. */
const untilHealthy = () =>
  story.untilStatus(
    'health, as the current machines report it',
    ({ health, waitingFor, members }) =>
      health === 'healthy' &&
      waitingFor.every((line) => line.startsWith('the last restore drill failed')) &&
      members.every(({ name, instanceId }) => instanceId === story.machineOf(name).instanceId),
  );

story.chapter('user data that cannot fetch the agent fails the deploy with that reason', async () => {
  const { sandbox } = story;
  const isAgentDownload = ({ principal, path }: Call) => principal.includes('MemberRole') && path.endsWith('.js');
  const resume = sandbox.failRequests(isAgentDownload, { status: 403, code: 'AccessDenied' });

  const deploying = story.tryDeploy({ nodeGroups: [{ name: 'a', members: 1 }] });
  await until(
    'the deploy to fail',
    async () => {
      const reported = sandbox.calls.some(({ method, path }) => method === 'PUT' && path.includes('boot-failure'));
      if (reported) await sandbox.clock.advance(60_000);
      return story.stackStatus()?.startsWith('ROLLBACK');
    },
    180_000,
  );

  expect((await deploying).code).toBe(1);
  expect(failureReasons(sandbox, STACK)).toContainEqual(expect.stringContaining('a-0: cannot download the agent'));
  expect(story.stackStatus()).toBe('ROLLBACK_COMPLETE');
  resume();
});

story.chapter("the template's own user data boots three members that form a cluster", async () => {
  await story.deploy();

  const etcd = await story.etcd();
  expect(await etcd.members()).toMatchObject(['a-0', 'a-1', 'a-2'].map((name) => ({ name, isLearner: false })));
  await etcd.put('greeting', 'hello');
  await story.untilStatus('a snapshot', (status) => status.lastSnapshot);
});

story.chapter('etcd runs under systemd as its own user, on a mounted volume and a second interface', async () => {
  const { address, interfaceAddresses } = story.machineOf('a-0');

  expect(await inside('a-0', 'systemctl is-active cdk-etcd-agent cdk-etcd-server')).toBe('active\nactive');
  expect(await inside('a-0', 'stat -c %U /proc/$(systemctl show -P MainPID cdk-etcd-server)')).toBe('cdk-etcd');
  expect(await inside('a-0', 'findmnt -no FSTYPE /var/lib/cdk-etcd')).toBe('xfs');
  expect((await inside('a-0', 'ip -4 -o address show scope global')).match(/(?<=inet )[\d.]+/g)!.sort()).toEqual(
    [address, ...interfaceAddresses].sort(),
  );
  expect(await inside('a-0', 'command -v docker || echo none')).toBe('none');
  expect(await inside('a-0', 'grep -rl "PRIVATE KEY" /var/lib/cdk-etcd/tls | xargs stat -c %a | sort -u')).toBe('600');
  expect(await story.machineOf('a-0').machine.log()).not.toContain('PRIVATE KEY');
});

story.chapter('etcd outlives a crash of the agent', async () => {
  const pidOf = (unit: string) => inside('a-0', `systemctl show -P MainPID ${unit}`);
  const [etcdPid, agentPid] = [await pidOf('cdk-etcd-server'), await pidOf('cdk-etcd-agent')];

  await inside('a-0', `kill -KILL ${agentPid}`);

  await until('a new agent to serve', async () => {
    const pid = await pidOf('cdk-etcd-agent');
    return pid !== agentPid && pid !== '0' && (await inside('a-0', `journalctl _PID=${pid}`)).includes('"serving"');
  });
  expect(await pidOf('cdk-etcd-server')).toBe(etcdPid);
});

story.chapter(
  'a frozen etcd is killed by its agent, and a frozen agent by systemd, which spares those that run',
  async () => {
    const pidOf = (member: string, unit: string) => inside(member, `systemctl show -P MainPID cdk-etcd-${unit}`);
    const processes = [
      ['a-0', 'agent'],
      ['a-1', 'server'],
      ['a-0', 'server'],
      ['a-1', 'agent'],
      ['a-2', 'agent'],
    ] as const;
    const pids = () => Promise.all(processes.map(([member, unit]) => pidOf(member, unit)));
    const [writer, before] = [await story.startWriting(), await pids()];

    await inside('a-0', `kill -STOP ${before[0]}`);
    await inside('a-1', `kill -STOP ${before[1]}`);

    const isNew = (pid: string, index: number) => pid !== before[index] && pid !== '0';
    await until('both to be replaced', async () => (await pids()).slice(0, 2).every(isNew), 120_000, 2_000);
    await untilHealthy();
    expect((await pids()).slice(2)).toEqual(before.slice(2));
    expect(await writer.lostKeys()).toEqual([]);
  },
);

story.chapter('a member survives a reboot, with AWS out of reach', async () => {
  const { instanceId, interfaceAddresses } = story.machineOf('a-1');
  const [etcd, writer] = [await story.etcd(), await story.startWriting()];
  await until('a write', () => writer.acknowledged.length > 0);
  const resume = story.sandbox.failRequests(({ principal }) => principal !== 'operator', {
    status: 503,
    code: 'Unavailable',
  });

  await story.sandbox.reboot(instanceId);

  await until('a quorum read through it', () => etcd.etcdctl(['get', 'greeting'], interfaceAddresses));
  expect(await writer.lostKeys()).toEqual([]);
  resume();
});

story.chapter('after a power cut, a new machine takes over the same file system and loses no write', async () => {
  const { instanceId, interfaceAddresses } = story.machineOf('a-2');
  const [etcd, writer, before] = [await story.etcd(), await story.startWriting(), await fileSystemId('a-2')];
  await until('some writes', () => writer.acknowledged.length > 20);

  await story.sandbox.kill(instanceId);

  await until('a quorum read through it', () => etcd.etcdctl(['get', 'greeting'], interfaceAddresses), 120_000);
  // Reports lag behind etcd, and the next deploy gives them only seconds to catch up.
  await untilHealthy();
  expect(await writer.lostKeys()).toEqual([]);
  expect(before).toMatch(/^[0-9a-f-]{36}$/);
  expect(await fileSystemId('a-2')).toBe(before);
});

story.chapter('with no Docker and no tee, one deploy upgrades etcd and grows the file systems', async () => {
  const members = ['a-0', 'a-1', 'a-2'];
  const onEach = (script: string) => Promise.all(members.map((member) => inside(member, script)));
  expect(await onEach('rm -f /bin/tee /usr/bin/tee; command -v tee docker podman ctr')).toEqual(['', '', '']);
  const [writer, machines] = [await story.startWriting(), story.machines().map(({ instanceId }) => instanceId)];
  const build = (await ensureTools()).etcd['3.5'];

  await story.deploy({
    version: await story.publish(build),
    upgrades: { soak: Duration.seconds(1) },
    nodeGroups: [{ name: 'a', volumeSize: Size.gibibytes(40) }],
  });

  expect((await untilHealthy()).members.map(({ version }) => version)).toEqual(Array(3).fill(build.version));
  await until('the file systems to grow', async () =>
    (await onEach('df -BG --output=size /var/lib/cdk-etcd | tail -1')).every((size) => size === '40G'),
  );
  expect(story.machines().map(({ instanceId }) => instanceId)).toEqual(machines);
  expect(await writer.lostKeys()).toEqual([]);
});

story.chapter('a snapshot is restored onto real file systems, for the user that etcd runs as', async () => {
  const etcd = await story.etcd();
  const { location } = await story.json('snapshot', 'save', STACK);
  await etcd.etcdctl(['del', 'greeting']);

  await story.json('restore', STACK, '--snapshot', location, '--yes');

  expect(await etcd.get('greeting')).toBe('hello');
});
