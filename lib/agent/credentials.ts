// Keeps a client's credentials in files on its own machine.
import { createHash } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { clientConfig } from '../aws/client-config';
import { Secrets } from '../aws/secrets';
import { IssuedSecret } from '../model/clients/config';
import { messageOf } from '../model/errors';
import { saveCredentials } from '../os/credential-files';
import { ifExists, writeWholeFile } from '../os/files';
import { run } from '../os/run';
import { keepMetadataFromProxies } from './no-proxy';

export interface CredentialsFlags {
  readonly secret: string;
  readonly directory: string;
  readonly owner?: string;
  readonly onCaChange?: [string, ...string[]];
  readonly onChange?: [string, ...string[]];
  readonly every: number;
  readonly once?: boolean;
}

const FIRST_RETRY_MS = 3_000;
const COMMAND_TIMEOUT_MS = 10 * 60_000;

/** It never gives up, and a failure leaves the files as they were. */
export async function keepCredentials(flags: CredentialsFlags): Promise<void> {
  keepMetadataFromProxies();
  const region = /^arn:[^:]*:[^:]*:([^:]+)/.exec(flags.secret)?.[1];
  const secrets = new Secrets(new SecretsManagerClient(clientConfig({ region })));
  for (;;) {
    try {
      await refresh(secrets, flags);
      if (flags.once) return;
    } catch (error) {
      console.error(`cdk-etcd-agent: cannot refresh ${flags.directory}: ${messageOf(error)}`);
    }
    // Machines that began together drift apart, and so do not all restart their service at once.
    await sleep(flags.once ? FIRST_RETRY_MS : flags.every * (0.5 + Math.random() / 2));
  }
}

async function refresh(secrets: Secrets, flags: CredentialsFlags): Promise<void> {
  const { directory, owner } = flags;
  const secret = await secrets.read(flags.secret, IssuedSecret);
  const giveAway = async (path: string): Promise<void> => {
    if (owner) await run(['chown', '--no-dereference', '--', owner, path]);
  };
  // The owner must be able to pass through these.
  await mkdir(dirname(directory), { recursive: true });
  if (await mkdir(directory, { recursive: true, mode: 0o700 })) await giveAway(directory);
  await saveCredentials(directory, secret, giveAway);
  await announce(join(directory, '.announced-ca'), secret.ca, flags.onCaChange);
  await announce(join(directory, '.announced'), JSON.stringify(secret), flags.onChange);
}

/** The note follows the command, so one that fails, or is cut short by a reboot, runs again. The first content is no change. */
async function announce(note: string, content: string, command?: [string, ...string[]]): Promise<void> {
  const digest = createHash('sha256').update(content).digest('hex');
  const announced = await ifExists(readFile(note, 'utf8'));
  if (announced === digest) return;
  if (announced !== undefined && command) {
    console.error(`cdk-etcd-agent: the credentials have changed, so ${command[0]} runs`);
    await run(command, { timeoutMs: COMMAND_TIMEOUT_MS });
  }
  await writeWholeFile(note, digest);
}
