import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import path from 'node:path';
import { ensureTools } from '../../tools';
import { releaseName } from '../../tools/etcd-build';
import { type Mirror, startMirror } from '../../tools/mirror';
import { run } from '../../tools/programs';
import { Cgroup } from './cgroup';
import { type HostMachine, hostTier } from './index';
import { waitFor } from './wait';

const VOLUME_ID = 'vol-0123456789abcdef0';
const DEVICE = '/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_vol0123456789abcdef0';
const AWKWARD_VALUE = 'a "b" \\c 100%n $d';

/** Does what an agent does: from a service, it mounts the volume and starts a confined etcd on the attached address. */
const USER_DATA = `#!/bin/bash
set -euo pipefail
echo "user data runs as $(id -un) with $AWKWARD"
useradd --system etcd
cat > /usr/local/bin/prepare <<'SCRIPT'
#!/bin/bash
set -euo pipefail
until [ -b ${DEVICE} ] && ip rule | grep -q "from $MEMBER_ADDRESS "; do sleep 0.05; done
blkid -p ${DEVICE} || mkfs.xfs -q ${DEVICE}
mkdir -p /data
mount ${DEVICE} /data
[ -e /data/etcd ] || curl -fsS "$RELEASE_URL" | tar -xz --strip-components=1 -C /data
install -d -o etcd -m 700 /data/state
sync -f /data
cat > /run/systemd/system/etcd.service <<UNIT
[Unit]
RequiresMountsFor=/data
[Service]
Type=notify
User=etcd
ProtectSystem=strict
ReadWritePaths=/data/state
NoNewPrivileges=yes
PrivateTmp=yes
ExecStart=/data/etcd --data-dir /data/state --listen-client-urls http://$MEMBER_ADDRESS:2379 \\
  --advertise-client-urls http://$MEMBER_ADDRESS:2379
UNIT
systemctl daemon-reload
systemctl start etcd
SCRIPT
chmod +x /usr/local/bin/prepare
printf '[Service]\\nExecStart=/usr/local/bin/prepare\\n[Install]\\nWantedBy=multi-user.target\\n' \\
  > /etc/systemd/system/prepare.service
systemctl enable --now prepare
`;

const tier = hostTier();
let front: Server;
let mirror: Mirror;
let env: Record<string, string>;
let memberAddress: string;
let etcdctlPath: string;
let launched = 0;

async function launch(userData: string): Promise<HostMachine & { address: string }> {
  const address = tier.allocateAddress();
  const request = {
    instanceId: `i-${++launched}`,
    imageId: 'ami-1',
    instanceType: 'm7i.large',
    address,
    userData,
    env,
  };
  return Object.assign(await tier.launch(request), { address });
}

async function attachMember(machine: HostMachine): Promise<void> {
  await machine.attachVolume(VOLUME_ID);
  await machine.attachInterface({ address: memberAddress, macAddress: '02:00:00:00:00:01', deviceIndex: 1 });
}

async function shell(machine: HostMachine, script: string): Promise<string> {
  const { code, output } = await machine.exec(['bash', '-ec', script]);
  if (code !== 0) throw new Error(`${script} exited with ${code}: ${output}`);
  return output.trim();
}

async function untilEtcdServes(machine: HostMachine): Promise<void> {
  const isActive = async () => (await machine.exec(['systemctl', 'is-active', 'etcd'])).code === 0;
  await waitFor('etcd', isActive).catch(async (error: Error) => {
    throw new Error(`${error.message}\n${await machine.log()}`);
  });
}

async function etcdctl(...args: string[]): Promise<string> {
  return (await run(etcdctlPath, [`--endpoints=${memberAddress}:2379`, ...args])).trim();
}

beforeAll(async () => {
  const { frontAddress } = await tier.start();
  const build = (await ensureTools()).etcd.default;
  etcdctlPath = path.join(build.directory, 'etcdctl');
  mirror = await startMirror(frontAddress);
  await mirror.publish(build);

  // Tells each caller its own address, in words that the AWS CLI understands too.
  front = createServer((request, response) => {
    const result = `<GetCallerIdentityResult><UserId>${request.socket.remoteAddress}</UserId></GetCallerIdentityResult>`;
    response.end(`<GetCallerIdentityResponse>${result}</GetCallerIdentityResponse>`);
  });
  await once(front.listen(0, frontAddress), 'listening');

  memberAddress = tier.allocateAddress();
  env = {
    AWS_ENDPOINT_URL: `http://${frontAddress}:${(front.address() as AddressInfo).port}`,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_REGION: 'us-east-1',
    AWKWARD: AWKWARD_VALUE,
    MEMBER_ADDRESS: memberAddress,
    RELEASE_URL: `${mirror.url}/v${build.version}/${releaseName(build.version)}.tar.gz`,
  };
  await tier.createVolume({ volumeId: VOLUME_ID, sizeGiB: 10, encrypted: true });
});

afterAll(async () => {
  front?.close();
  await mirror?.stop();
  await tier.stop();
});

describe('a new machine', () => {
  let machine: Awaited<ReturnType<typeof launch>>;
  beforeAll(async () => {
    machine = await launch('');
  });

  test('boots with no failed unit', async () => {
    expect(await shell(machine, 'systemctl is-system-running --wait')).toBe('running');
    expect(await shell(machine, 'hostname')).toBe(`ip-${machine.address.replaceAll('.', '-')}`);
  });

  test('has the usual programs, and Node only once it is installed', async () => {
    await shell(machine, 'type journalctl blkid mkfs.xfs mount findmnt ip useradd id chown sha256sum base64');
    expect((await machine.exec(['bash', '-c', 'command -v node node-24 docker'])).output).toBe('');
    expect(await machine.exec(['dnf', 'install', '-y', 'docker'])).toEqual({
      code: 1,
      output: 'Error: Unable to find a match: docker\n',
    });
    expect(await shell(machine, 'dnf install -y nodejs24 >/dev/null; /usr/bin/node-24 --version')).toMatch(/^v24\./);
  });

  test('has an AWS CLI that calls the sandbox, and no route to anywhere else', async () => {
    const caller = await shell(machine, 'aws sts get-caller-identity --no-sign-request --query UserId --output text');
    expect(caller).toBe(machine.address);
    expect(await shell(machine, 'ip route')).toMatch(/^198\.18\.\d+\.0\/24 dev ens5 .*$/);
  });

  test.each([
    ['noise', true, 'vol-0a'],
    ['zeros', false, 'vol-0b'],
  ])('reads a new volume as %s when encrypted is %s', async (_content, encrypted, volumeId) => {
    await tier.createVolume({ volumeId, sizeGiB: 1, encrypted });
    await machine.attachVolume(volumeId);
    const device = `/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_${volumeId.replace('-', '')}`;
    await waitFor(device, async () => (await machine.exec(['test', '-b', device])).code === 0);

    expect(await shell(machine, `realpath ${device}`)).toMatch(/^\/dev\/nvme\d+n1$/);
    expect((await machine.exec(['cmp', '--bytes=4096', device, '/dev/zero'])).code).toBe(encrypted ? 1 : 0);
    expect((await machine.exec(['blkid', '-p', device])).code).toBe(2);
    await expect(tier.deleteVolume(volumeId)).rejects.toThrow('is attached');
  });
});

// These follow one member from machine to machine, so each builds on the one before.
describe('a member', () => {
  let machine: Awaited<ReturnType<typeof launch>>;

  test('is set up by user data, and serves on its attached interface', async () => {
    machine = await launch(USER_DATA);
    await attachMember(machine);
    await untilEtcdServes(machine);
    await etcdctl('put', 'key', 'kept');
    expect(await machine.log()).toContain(`user data runs as root with ${AWKWARD_VALUE}`);
  });

  test('connects from its primary address unless it asks for the other', async () => {
    expect(await shell(machine, 'curl -s $AWS_ENDPOINT_URL')).toContain(`>${machine.address}<`);
    expect(await shell(machine, 'curl -s --interface $MEMBER_ADDRESS $AWS_ENDPOINT_URL')).toContain(memberAddress);
    expect(await shell(machine, 'ip rule')).toContain(`from ${memberAddress} lookup 10001`);
    expect(await run('ip', ['neighbour', 'show', memberAddress])).toContain('02:00:00:00:00:01');
  });

  test('comes back from a reboot, and user data does not run again', async () => {
    await machine.reboot();
    await untilEtcdServes(machine);
    expect(await etcdctl('get', 'key', '--print-value-only')).toBe('kept');
    const log = await machine.log();
    expect(log).toContain('Stopped etcd.service');
    expect(log.match(/user data runs/g)).toHaveLength(1);
  });

  test('falls silent in a power cut, and keeps only what it had synced', async () => {
    const connection = connect(2379, memberAddress).resume();
    await once(connection, 'connect');
    await etcdctl('put', 'key', 'acknowledged');
    await shell(machine, 'echo lost > /data/unsynced');
    await machine.powerOff();
    expect(connection.readyState).toBe('open');
    connection.destroy();
    expect(await machine.log()).toContain('Started etcd.service');
    await expect(machine.exec(['true'])).rejects.toThrow('is not running');

    machine = await launch(USER_DATA);
    await attachMember(machine);
    await untilEtcdServes(machine);
    expect(await etcdctl('get', 'key', '--print-value-only')).toBe('acknowledged');
    expect((await machine.exec(['test', '-s', '/data/unsynced'])).code).toBe(1);
  });

  test('shuts down in good order, and lets go of its volume', async () => {
    await machine.shutDown();
    expect(await machine.log()).toContain('Stopped etcd.service');
    await tier.deleteVolume(VOLUME_ID);
  });
});

test('a machine that has only just started can be asked for its log, and shut down', async () => {
  const machine = await launch('');
  await Promise.all([machine.log(), machine.shutDown()]);
});

test('a power cut overtakes a reboot', async () => {
  const machine = await launch('');
  await Promise.all([machine.reboot(), machine.powerOff()]);
  await expect(machine.reboot()).rejects.toThrow('is not running');
});

test('user data that is not a script is refused', async () => {
  await expect(launch('#cloud-config\n')).rejects.toThrow('only user data that is a script');
});

test('stopping leaves nothing behind, though a machine still runs and another is starting', async () => {
  const bridge = `sandbox${memberAddress.split('.')[2]}`;
  // Another test's random id may begin alike.
  const ownVolume = /volumes\/vol-0a\b/;
  const cgroups = () => readdirSync(new Cgroup('').directory).filter((name) => /^sandbox-i-\d-/.test(name));
  expect(await run('losetup', ['--list'])).toMatch(ownVolume);
  expect(cgroups()).toHaveLength(1);

  await Promise.all([launch(''), tier.stop()]);

  expect(await run('losetup', ['--list'])).not.toMatch(ownVolume);
  expect(cgroups()).toEqual([]);
  expect(await run('ip', ['link'])).not.toContain(bridge);
  expect(await run('ip', ['netns'])).not.toMatch(/sandbox-i-\d-/);
  expect(readFileSync('/proc/self/mounts', 'utf8')).not.toContain(`${bridge}-`);
});
