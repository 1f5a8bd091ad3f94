import { CfnParameter, Stack, type App } from 'aws-cdk-lib';
import { HeartbeatWaitCondition } from '../../lib';
import { Sandbox, until } from '../sandbox';
import { hostTier, type HostMachine } from '../sandbox/tiers/host';
import { deploy } from '../support/deploy';
import { deployExample } from '../support/example';
import { workerInstance } from '../support/heartbeat-stacks';

jest.setTimeout(300_000);

const AWKWARD = `it's "100%" $HOME \`id\` \\n\nsecond line; ü`;
const JOB = `printf '%s|' "$@" > /root/arguments
echo started >> /root/starts
cdk-etcd-agent beat copy 1/2
until [ -e /root/finish ]; do sleep 0.1; done`;

let sandbox: Sandbox;
beforeAll(async () => void (sandbox = await Sandbox.start({ tier: hostTier() })));
afterAll(() => sandbox.stop());

test("the helper's user data runs a command on a plain instance, again after a reboot, and not once it is done", async () => {
  const deploying = deploy(sandbox, (app: App) => {
    const stack = new Stack(app, 'Plain');
    const parameter = new CfnParameter(stack, 'Text', { default: AWKWARD });
    const command = ['sh', '-c', JOB, 'job', AWKWARD, '', parameter.valueAsString];
    new HeartbeatWaitCondition(stack, 'Job').runOn(workerInstance(stack), command);
  });
  const { instanceId, machine } = await until('the instance', () => sandbox.instances()[0], 120_000);
  const host = machine as HostMachine;
  const read = async (path: string): Promise<string> => (await host.exec(['cat', path])).output;
  const logged = (text: string) => until(`'${text}'`, async () => (await host.log()).includes(text), 120_000);

  await logged('CloudFormation is waiting for this work');
  expect(await read('/root/arguments')).toBe(`${AWKWARD}||${AWKWARD}|`);

  await sandbox.reboot(instanceId);
  await until('the command to start again', async () => (await read('/root/starts')) === 'started\nstarted\n');
  expect(sandbox.stack('Plain')?.status).toBe('CREATE_IN_PROGRESS');
  await host.exec(['touch', '/root/finish']);
  expect(await deploying).toMatchObject({ code: 0 });

  await sandbox.reboot(instanceId);
  await logged('the command ended earlier, with code 0');
  expect(await read('/root/starts')).toBe('started\nstarted\n');
});

test('examples/long-job.ts deploys, with shorter pauses', async () => {
  await deployExample(sandbox, 'long-job.ts', { 'sleep 60': 'sleep 1' });

  expect(sandbox.stack('LongJob')?.status).toBe('CREATE_COMPLETE');
  expect(sandbox.stack('LongJob')?.outputs).toEqual({ Schema: '7' });
});
