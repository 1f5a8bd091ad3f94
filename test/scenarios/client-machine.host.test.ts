import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { Stack, type App } from 'aws-cdk-lib';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { EtcdClient } from '../../lib';
import { Sandbox, until } from '../sandbox';
import { hostTier, type HostMachine } from '../sandbox/tiers/host';
import { succeeded } from '../support/cluster-rig';
import { deploy } from '../support/deploy';
import { workerInstance } from '../support/heartbeat-stacks';

jest.setTimeout(300_000);

const AWKWARD = `--it's "100%" $HOME \`id\``;

let sandbox: Sandbox;
beforeAll(async () => void (sandbox = await Sandbox.start({ tier: hostTier() })));
afterAll(() => sandbox.stop());

// The secret is filled by hand, since a cluster would add minutes and nothing that the machine could tell.
test("installOn holds the machine's commands until the files are there, and keeps them fresh after a reboot", async () => {
  const secrets = new SecretsManager(sandbox.clientConfig);
  const { ARN } = await secrets.createSecret({ Name: 'client', SecretString: '{"password":"alone"}' });
  const fill = (ca: string) =>
    secrets.putSecretValue({ SecretId: ARN, SecretString: JSON.stringify({ ca, cert: 'c', key: 'k' }) });
  const deploying = deploy(sandbox, (app: App) => {
    const stack = new Stack(app, 'Plain');
    const instance = workerInstance(stack);
    const client = EtcdClient._create(
      stack,
      'app',
      (scope) => Secret.fromSecretCompleteArn(scope, 'S', ARN!),
      () => {},
    );
    const onCaChange = ['sh', '-c', 'printf "%s|" "$0" >> /root/changes', AWKWARD];
    client.installOn(instance, { directory: '/etc/my app/etcd/', owner: 'nobody', onCaChange });
    instance.userData.addCommands("cp '/etc/my app/etcd/ca.pem' /root/found");
  });
  const { instanceId, machine } = await until('the instance', () => sandbox.instances()[0], 120_000);
  const output = async (...command: string[]) => (await (machine as HostMachine).exec(command)).output;
  const untilHolds = (path: string, text: string) =>
    until(`${path} to hold ${text}`, async () => (await output('cat', path)) === text, 120_000, 500);
  succeeded(await deploying);

  await until('it to wait', async () => (await machine.log()).includes('cannot refresh'), 120_000);
  const reads = () => sandbox.calls.filter(({ action }) => action === 'GetSecretValue').length;
  const readsBefore = reads();
  await fill('first');

  await untilHolds('/root/found', 'first');
  expect(await output('stat', '-c', '%U %a', '/etc/my app/etcd', '/etc/my app/etcd/key.pem')).toBe(
    'nobody 700\nnobody 600\n',
  );
  await until('the service', async () =>
    (await output('systemctl', 'list-units', 'cdk-etcd-cred*')).includes('running'),
  );
  await until('it to have read what the first run did', () => reads() >= readsBefore + 2);
  await fill('second');
  await sandbox.reboot(instanceId);

  await untilHolds('/root/changes', `${AWKWARD}|`);
  await untilHolds('/etc/my app/etcd/ca.pem', 'second');
});
