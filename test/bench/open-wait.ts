import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { Duration, Stack } from 'aws-cdk-lib';
import { HeartbeatWaitCondition } from '../../lib';
import { createAuthority, issueLeaf } from '../../lib/etcd/certificates';
import { processTier, Sandbox, until } from '../sandbox';
import type { LaunchRequest } from '../sandbox/tiers/tier';
import { deploy } from '../support/deploy';
import { workerAddressIn, workerInstance } from '../support/heartbeat-stacks';

export interface OpenWait {
  readonly sandbox: Sandbox;
  /** As on a machine: credentials come from the sandbox's instance metadata, and AWS is reached over TLS. */
  readonly env: Record<string, string>;
  stop(): Promise<void>;
}

/** Deploys a stack as far as its wait, and leaves it waiting. */
export async function openWait(): Promise<OpenWait> {
  let machine: LaunchRequest | undefined;
  const sandbox = await Sandbox.start({ tier: processTier({ boot: (request) => void (machine = request) }) });
  void deploy(sandbox, (app) => {
    const stack = new Stack(app, 'Bench');
    const wait = new HeartbeatWaitCondition(stack, 'Job', { heartbeatTimeout: Duration.hours(1) });
    wait.addAgentTo(workerInstance(stack));
  });

  const front = new URL(sandbox.clientConfig.endpoint);
  const authority = await createAuthority('bench');
  const leaf = await issueLeaf(authority, { commonName: 'aws', names: [front.hostname], days: 1 });
  const server = createServer(leaf, (socket: Socket) => {
    pipeline(socket, connect(Number(front.port), front.hostname), socket, () => undefined);
  }).listen(0, front.hostname);
  await once(server, 'listening');
  const stop = (): Promise<void> => sandbox.stop().finally(() => server.close());
  const trusted = join(sandbox.directory, 'authority.pem');
  writeFileSync(trusted, authority.cert);

  try {
    const waiting = ({ type }: { type: string }): boolean => type === 'AWS::CloudFormation::WaitCondition';
    await until('the wait to begin', () => sandbox.stack('Bench')?.resources.some(waiting), 180_000);
  } catch (error) {
    await stop();
    throw error;
  }
  const env = {
    ...machine!.env,
    PATH: process.env.PATH ?? '',
    AWS_REGION: sandbox.clientConfig.region,
    HOME: sandbox.directory,
    AWS_ENDPOINT_URL: `https://${front.hostname}:${(server.address() as AddressInfo).port}`,
    NODE_EXTRA_CA_CERTS: trusted,
    CDK_ETCD_WAIT: workerAddressIn(machine!.userData),
  };
  return { sandbox, env, stop };
}
