import { readFile } from 'node:fs/promises';
import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Target } from '../../etcd/grpc/connection';
import { parseEndpoints } from '../../model/endpoints';
import { messageOf } from '../../model/errors';
import { pemBlocks } from '../../model/pem';
import { systemCas } from './system-cas';

const FLAGS = [
  ['cacert <file>', "the CA that signed etcd's certificate"],
  ['cert <file>', 'the client certificate'],
  ['key <file>', "the client certificate's key"],
  ['insecure-skip-tls-verify [boolean]', 'accept any certificate from etcd'],
  ['user <name[:password]>', 'the user to log in as'],
  ['password <password>', "that user's password; the variable keeps it out of the process list"],
] as const;

/**
 * Adds etcdctl's TLS and login flags, with its `ETCDCTL_*` variables. A command that talks to two clusters gives each a
 * `side`: `to` makes them `--to-cacert` and `ETCDCTL_TO_CACERT`.
 */
export function withEtcdOptions(command: Command, side?: string): Command {
  for (const [flag, description] of FLAGS) {
    const option = new Option(`--${side ? `${side}-` : ''}${flag}`, description);
    command.addOption(option.env(`ETCDCTL_${option.name().toUpperCase().replaceAll('-', '_')}`));
  }
  return command;
}

export function endpointsOption(): Option {
  return new Option('--endpoints <urls>', "etcd's client URLs, with commas between").env('ETCDCTL_ENDPOINTS');
}

/** One target for each endpoint, with the TLS files and login that the command was given. */
export async function readTargets(command: Command, endpoints: string, side?: string): Promise<Target[]> {
  const flag = (name: string): string => `--${side ? `${side}-` : ''}${name}`;
  const given = (name: string): string | undefined => {
    const option = command.options.find(({ long }) => long === flag(name));
    const value = option && (command.getOptionValue(option.attributeName()) as string | true | undefined);
    return value === undefined || value === '' ? undefined : String(value);
  };
  const [ca, cert, key] = await Promise.all(['cacert', 'cert', 'key'].map((name) => readPem(flag(name), given(name))));
  if (!cert !== !key) throw new InvalidArgumentError(`Give both ${flag('cert')} and ${flag('key')}, or neither.`);
  const skipVerify = /^(true|1|t)$/i.test(given('insecure-skip-tls-verify') ?? '');
  const login = parseLogin(given('user'), given('password'), flag);
  const urls = parseEndpoints(endpoints, Boolean(ca ?? cert) || skipVerify);
  const tls = { ca: ca ?? (await systemCas()), cert, key, skipVerify, allowsShortKeys: true };
  return urls.map((url) => ({ url, tls, login }));
}

async function readPem(flag: string, path: string | undefined): Promise<string | undefined> {
  if (path === undefined) return undefined;
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new Error(`Cannot read ${flag}: ${messageOf(error)}`);
  });
  const blocks = pemBlocks(new TextDecoder().decode(bytes));
  if (blocks.length === 0) throw new Error(`${path}, given as ${flag}, is not a PEM file, saved whole and as UTF-8.`);
  if (blocks.some(({ isEncrypted }) => isEncrypted)) {
    throw new Error(`${path}, given as ${flag}, has a passphrase. Take that off with openssl pkey.`);
  }
  return blocks.map(({ text }) => text).join('');
}

function parseLogin(
  user: string | undefined,
  password: string | undefined,
  flag: (name: string) => string,
): Target['login'] {
  if (user === undefined) return undefined;
  if (password !== undefined) return { name: user, password };
  const colon = user.indexOf(':');
  if (colon < 0)
    throw new InvalidArgumentError(`${flag('user')} needs a password: give ${flag('password')} or its variable.`);
  return { name: user.slice(0, colon), password: user.slice(colon + 1) };
}
