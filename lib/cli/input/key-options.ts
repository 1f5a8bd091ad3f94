import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseIdentities, parseRecipient } from '../../model/age-keys';
import { PROVIDER_NAME } from '../../model/layout';
import type { SnapshotIdentity } from '../../snapshots/file-format';
import type { Key } from '../../snapshots/keyring';
import { localProvider } from '../../snapshots/keys/provider';
import type { Context } from '../context';
import { textOf } from './text';

interface NamedKeys {
  readonly kmsKey?: Key[];
  readonly secret?: Key[];
  readonly provider?: Key[];
}

export interface IdentityOptions extends NamedKeys {
  readonly identity?: string[];
}

export interface RecipientOptions extends NamedKeys {
  readonly ageRecipient?: Key[];
  /** False with `--no-encryption`. */
  readonly encryption: boolean;
}

function repeatable<T>(flags: string, description: string, parse: (text: string) => T): Option {
  return new Option(flags, `${description}; repeatable`).argParser((text, earlier: T[] = []) => {
    if (text.trim() === '') throw new InvalidArgumentError('It is empty.');
    return [...earlier, parse(text.trim())];
  });
}

const kmsKey = (keyArn: string): Key => ({ type: 'kms', keyArn });
const secret = (secretArn: string): Key => ({ type: 'secret', secretArn });

function provider(text: string): Key {
  const [, name = '', path] = /^([^=]*)=(.+)$/s.exec(text) ?? [];
  if (!path || !PROVIDER_NAME.test(name))
    throw new InvalidArgumentError('Give NAME=PROGRAM, such as vault=./vault.mjs.');
  return { type: 'program', provider: localProvider(name, resolve(path)) };
}

/** commander quotes an argument that it refuses, so a private key is turned away before it can. */
function refusePrivateKey(command: Command, text: string, problem: string): void {
  if (/AGE-SECRET-KEY-/i.test(text)) command.error(`error: ${problem}`);
}

/** The options of a command that opens a snapshot. */
export function withIdentityOptions(command: Command): Command {
  const identity = (path: string): string => {
    refusePrivateKey(command, path, '--identity takes the name of a file, and not the key itself.');
    return path;
  };
  return command
    .addOption(repeatable('--identity <file>', 'a file of age private keys', identity))
    .addOption(repeatable('--kms-key <key>', 'a KMS key to try before the recorded one, such as its replica', kmsKey))
    .addOption(repeatable('--secret <secret>', 'a secret of age private keys to try before the recorded one', secret))
    .addOption(repeatable('--provider <name=program>', 'the program of an encryption provider', provider));
}

/** What the options give, and then the KMS keys and secrets that the file itself names. */
export async function readIdentities({ keyring }: Context, options: IdentityOptions): Promise<SnapshotIdentity[]> {
  const files = await Promise.all((options.identity ?? []).map(readIdentityFile));
  return [...files.flat(), ...keyring.identities(namedKeys(options)), ...keyring.identitiesNamedByFile()];
}

async function readIdentityFile(path: string): Promise<string[]> {
  const bytes = await readFile(path).catch((cause: unknown) => {
    throw new Error(`Cannot read --identity ${path}`, { cause });
  });
  return parseIdentities(textOf(bytes, path), path);
}

/** The options of a command that writes a snapshot. */
export function withRecipientOptions(command: Command): Command {
  const age = (text: string): Key => {
    const parsed = parseRecipient(text);
    if ('recipient' in parsed) return { type: 'age', recipient: parsed.recipient };
    refusePrivateKey(command, text, `--age-recipient is ${parsed.shown}. ${parsed.problem}`);
    throw new InvalidArgumentError(parsed.problem);
  };
  const plain = new Option('--no-encryption', 'store it unencrypted');
  return command
    .addOption(repeatable('--age-recipient <key>', 'an age public key', age))
    .addOption(repeatable('--kms-key <key>', 'a KMS key: its ARN, id or alias', kmsKey))
    .addOption(repeatable('--secret <secret>', 'a secret that holds an age private key', secret))
    .addOption(repeatable('--provider <name=program>', 'the program of an encryption provider', provider))
    .addOption(plain.conflicts(['ageRecipient', 'kmsKey', 'secret', 'provider']));
}

export function chosenKeys(options: RecipientOptions): Key[] {
  return options.encryption ? [...(options.ageRecipient ?? []), ...namedKeys(options)] : [{ type: 'none' }];
}

function namedKeys(options: NamedKeys): Key[] {
  return [...(options.provider ?? []), ...(options.kmsKey ?? []), ...(options.secret ?? [])];
}
