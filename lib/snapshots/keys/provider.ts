import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { Stanza, type Identity, type Recipient } from 'age-encryption';
import type { Bucket } from '../../aws/bucket';
import type { ProviderConfig } from '../../model/snapshots/config';

/** Its one argument is the provider's name, and its body is what the provider made of the file key. */
export const PROVIDER_STANZA = 'cdk-etcd-provider';

const FILE_KEY_BYTES = 16;
const MAX_OUTPUT_BYTES = 64 * 1024;
const TIMEOUT_MS = 30_000;

/** A user's program that turns a file key into something safe to store, and back. */
export interface Provider {
  readonly name: string;
  /** Of one that stays on this machine. */
  readonly path?: string;
  run(action: 'wrap' | 'unwrap', input: Uint8Array): Promise<Buffer>;
}

/** A program on this machine. It gets this process's variables, and `environment`. */
export function localProvider(name: string, path: string, environment: Record<string, string> = {}): Provider {
  const [program, ...args] = /\.[cm]?js$/.test(path) ? [process.execPath, path] : [path];
  const options = {
    env: { ...process.env, ...environment },
    encoding: 'buffer',
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL',
    maxBuffer: MAX_OUTPUT_BYTES,
  } as const;
  return {
    name,
    path,
    run: (action, input) =>
      new Promise((resolve, reject) => {
        const child = execFile(program, [...args, action], options, (error, stdout, stderr) => {
          if (!error) return resolve(stdout);
          const complaint = stderr.toString().trim().slice(-500) || `it ended with ${error.code ?? error.signal}`;
          const ended = error.killed ? `it gave no answer within ${TIMEOUT_MS / 1000} s` : complaint;
          reject(new Error(typeof error.code === 'string' ? error.message : ended));
        });
        // A program that exits without reading breaks the pipe. Its exit code says more.
        child.stdin?.on('error', () => undefined).end(input);
      }),
  };
}

/** The program that the template shipped. It is on this machine only while it runs. */
export function shippedProvider({ name, key, environment }: ProviderConfig, bucket: Bucket): Provider {
  return {
    name,
    async run(action, input): Promise<Buffer> {
      const directory = await mkdtemp(join(tmpdir(), 'cdk-etcd-provider-'));
      try {
        const path = join(directory, basename(key));
        await writeFile(path, await bucket.download(key), { mode: 0o700 });
        return await localProvider(name, path, environment).run(action, input);
      } finally {
        await rm(directory, { recursive: true, force: true });
      }
    },
  };
}

export function providerRecipient(provider: Provider): Recipient {
  return {
    async wrapFileKey(fileKey: Uint8Array): Promise<Stanza[]> {
      try {
        const wrapped = await provider.run('wrap', fileKey);
        if (wrapped.length === 0) throw new Error('it printed nothing');
        const key = Buffer.from(fileKey);
        if ([key, key.toString('hex'), key.toString('base64')].some((form) => wrapped.includes(form))) {
          throw new Error('it printed the file key itself');
        }
        return [new Stanza([PROVIDER_STANZA, provider.name], wrapped)];
      } catch (cause) {
        throw new Error(`Cannot encrypt with provider ${provider.name}`, { cause });
      }
    },
  };
}

export function providerIdentity(provider: Provider): Identity {
  return {
    async unwrapFileKey(stanzas: Stanza[]): Promise<Uint8Array | null> {
      const stanza = stanzas.find(({ args }) => args[0] === PROVIDER_STANZA && args[1] === provider.name);
      if (!stanza) return null;
      try {
        const fileKey = await provider.run('unwrap', stanza.body);
        if (fileKey.length === FILE_KEY_BYTES) return fileKey;
        throw new Error(`it printed ${fileKey.length} bytes, and a file key has ${FILE_KEY_BYTES}`);
      } catch (cause) {
        throw new Error(`provider ${provider.name} did not open it`, { cause });
      }
    },
  };
}
