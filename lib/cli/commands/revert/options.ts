import { InvalidArgumentError, Option, type Command } from 'commander';
import { nameOfText, type Selection } from '../../../model/history/selection';
import { DEFAULT_REGISTRY, isNamespaceName } from '../../../model/kubernetes/keys';
import { withIdentityOptions, type IdentityOptions } from '../../input/key-options';
import { momentOf, revision, withMomentOptions, type MomentOptions } from '../../input/moment';
import { addKey, onCluster, yesOption } from '../../input/options';

export interface RevertOptions extends IdentityOptions, MomentOptions {
  readonly prefix?: string[];
  readonly key?: string[];
  readonly namespace?: string[];
  readonly etcdPrefix: string;
  readonly overwrite?: boolean;
  readonly upTo?: number;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

/** An empty one is far more likely a variable that was not set than a wish for every key. */
function addChosenKey(text: string, keys?: string[]): string[] {
  if (text === '') throw new InvalidArgumentError('It is empty. To take all keys back, use cdk-etcd restore.');
  return addKey(text, keys);
}

function addNamespace(text: string, namespaces: string[] = []): string[] {
  if (!isNamespaceName(text.trim()))
    throw new InvalidArgumentError('Give one name, of small letters, digits and hyphens.');
  return [...namespaces, text.trim()];
}

/** As the API server reads its flag. */
function registry(text: string): string {
  return ['', ...text.trim().split('/').filter(Boolean), ''].join('/');
}

export function withRevertOptions(command: Command): Command {
  onCluster(command)
    .option('--prefix <prefix>', 'the keys that start with this; repeatable', addChosenKey)
    .option('--key <key>', 'this key; repeatable', addChosenKey)
    .option('--namespace <name>', 'a Kubernetes namespace, with all that was in it; repeatable', addNamespace)
    .addOption(
      new Option('--etcd-prefix <prefix>', "the API server's flag of that name")
        .argParser(registry)
        .default(DEFAULT_REGISTRY),
    );
  return withIdentityOptions(withMomentOptions(command))
    .option('--overwrite', 'also change back the keys that differ, and delete those that have been created since')
    .option('--up-to <revision>', 'undo no write that came after this revision', revision)
    .option('--dry-run', 'show the plan, and write nothing')
    .addOption(yesOption())
    .hook('preAction', () => {
      const options = command.opts<RevertOptions>();
      if (!(options.prefix ?? options.key ?? options.namespace))
        command.error('error: give --prefix, --key or --namespace');
      if (!momentOf(options)) command.error('error: give --at or --revision');
    });
}

export function selectionOf({ prefix = [], key = [], namespace = [], etcdPrefix }: RevertOptions): Selection {
  return {
    keys: key.map(nameOfText),
    prefixes: prefix.map(nameOfText),
    namespaces: namespace,
    registry: nameOfText(etcdPrefix),
  };
}

/** The flags that would give these options again, less the moment and the consent. */
export function flagsOf(options: RevertOptions): string[] {
  const { prefix, key, namespace, etcdPrefix, upTo, identity, kmsKey = [], secret = [], provider = [] } = options;
  const flags = {
    prefix,
    key,
    namespace,
    'etcd-prefix': etcdPrefix === DEFAULT_REGISTRY ? [] : [etcdPrefix],
    'up-to': upTo === undefined ? [] : [String(upTo)],
    identity,
    'kms-key': kmsKey.flatMap((each) => (each.type === 'kms' ? each.keyArn : [])),
    secret: secret.flatMap((each) => (each.type === 'secret' ? each.secretArn : [])),
    provider: provider.flatMap((each) =>
      each.type === 'program' ? `${each.provider.name}=${each.provider.path}` : [],
    ),
  };
  const words = Object.entries(flags).flatMap(([flag, values = []]) => values.flatMap((value) => [`--${flag}`, value]));
  return [...words, ...(options.overwrite ? ['--overwrite'] : [])];
}
