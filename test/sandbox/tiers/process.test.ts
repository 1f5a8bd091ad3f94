import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../until';
import { processTier } from './process';
import type { Machine, Tier } from './tier';

let tier: Tier;
beforeEach(async () => {
  tier = processTier({ boot: () => ({ command: '/bin/sh', args: ['user-data'] }) });
  await tier.start();
});
afterEach(() => tier.stop());

function launch(instanceId: string, userData: string): Promise<Machine> {
  return tier.launch({
    instanceId,
    userData,
    imageId: 'ami-1',
    instanceType: 't',
    address: tier.allocateAddress(),
    env: {},
  });
}

function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
  } catch {
    return false;
  }
}

test('a program that fails is started again, and its orphans last as long as the machine', async () => {
  const machine = await launch('i-1', 'sleep 600 & echo "child $!"; exit 1');
  const children = async () => [...(await machine.log()).matchAll(/child (\d+)/g)].map(([, pid]) => Number(pid));
  await until('a restart', async () => (await children()).length >= 2);
  expect((await children()).every(isRunning)).toBe(true);
  await machine.shutDown();
  expect((await children()).some(isRunning)).toBe(false);
});

test('a volume keeps its contents from one machine to the next', async () => {
  await tier.createVolume({ volumeId: 'vol-1', sizeGiB: 1, encrypted: false });
  const script =
    'until [ -d volumes/vol-1 ]; do sleep 0.02; done; echo x >> volumes/vol-1/file; cat volumes/vol-1/file';
  for (const [instanceId, expected] of Object.entries({ 'i-1': 'x\n', 'i-2': 'x\nx\n' })) {
    const machine = await launch(instanceId, script);
    await machine.attachVolume('vol-1');
    await until('the file to be read', async () => (await machine.log()) === expected);
    await machine.powerOff();
  }
});

test('a program does not outlive a test process that is killed', async () => {
  const script = `
    const { ProcessGroup } = require(${JSON.stringify(join(__dirname, '../support/process-group.ts'))});
    console.log(String(new ProcessGroup('sleep', ['600'], { stdio: 'ignore' }).leader.pid));`;
  const owner = spawn(process.execPath, ['--require', 'tsx/cjs', '--eval', script], { cwd: __dirname });
  const pid = Number(String((await once(owner.stdout, 'data'))[0]));
  expect(isRunning(pid)).toBe(true);
  owner.kill('SIGKILL');
  await until('the program to end', () => !isRunning(pid));
});
