import { Command } from 'commander';
import { OlderHistoryError } from '../../../model/snapshots/series';
import { Catalogue } from '../../../snapshots/catalogue';
import { locationAt } from '../../../snapshots/location';
import { findCluster } from '../../cluster/find';
import { requestSnapshot } from '../../cluster/requests';
import type { SnapshotRow } from '../../cluster/status-shape';
import { Context } from '../../context';
import { endpointsOption, readTargets, withEtcdOptions } from '../../input/etcd-options';
import { interruptible } from '../../input/interrupt';
import { chosenKeys, withRecipientOptions, type RecipientOptions } from '../../input/key-options';
import { checkAddress } from '../../input/locate';
import { size } from '../../output/format';
import { snapshotRow } from './list';
import { reasonOption } from './pin';
import { saveFromEndpoints } from './save-endpoints';

interface SaveOptions extends RecipientOptions {
  readonly endpoints?: string;
  readonly to?: string;
  readonly pin?: boolean;
  readonly reason?: string;
  readonly rebuilt?: boolean;
}

export function saveCommand(): Command {
  const command = new Command('save')
    .description('take a snapshot now')
    .argument('[stack]', 'have a member of this stack take it; any keys given are added to its own')
    .addOption(endpointsOption())
    .option('--to <location>', 's3://bucket/prefix or a directory', checkAddress)
    .option('--pin', 'never prune it')
    .addOption(reasonOption().implies({ pin: true }))
    .option('--rebuilt', "this etcd replaces the location's last one, though its revision is lower");
  return withEtcdOptions(withRecipientOptions(command)).action((stack: string | undefined, options: SaveOptions) =>
    stack === undefined ? saveAnyEtcd(command, options) : saveStack(command, stack, options),
  );
}

function pinReason({ pin, reason = '' }: SaveOptions): string | undefined {
  return pin ? reason : undefined;
}

function savedText(saved: SnapshotRow & { pinned: boolean; endpoint: string | null }): string {
  const what = `revision ${saved.revision} (${size(saved.bytes)})${saved.endpoint ? ` from ${saved.endpoint}` : ''}`;
  return `${saved.pinned ? 'Saved and pinned' : 'Saved'} ${what} as ${saved.location}`;
}

async function saveStack(command: Command, stack: string, options: SaveOptions): Promise<void> {
  if (options.to !== undefined || command.getOptionValueSource('endpoints') === 'cli') {
    command.error('error: give a stack, or else --endpoints and --to, but not both.');
  }
  if (!options.encryption || options.provider) {
    command.error("error: a member uses the stack's own keys, so --no-encryption and --provider do not apply.");
  }
  const context = new Context(command);
  const cluster = await findCluster(context, stack);
  const extraKeys = chosenKeys(options).filter((key) => key.type !== 'program');
  const location = await requestSnapshot(cluster, { pin: pinReason(options), extraKeys });
  const { catalogue } = cluster;
  const snapshot = (await catalogue.list()).find(({ key }) => catalogue.store.url(key) === location);
  if (!snapshot) throw new Error(`${location} was saved, but is no longer listed.`);
  context.print({ ...snapshotRow(catalogue, snapshot), pinned: snapshot.pinned, endpoint: null }, savedText);
}

async function saveAnyEtcd(command: Command, options: SaveOptions): Promise<void> {
  const { endpoints, to, rebuilt } = options;
  if (!endpoints || !to) command.error('error: give a stack, or both --endpoints and --to.');
  const keys = chosenKeys(options);
  if (keys.length === 0) {
    command.error('error: give --age-recipient, --kms-key, --secret or --provider, or else --no-encryption.');
  }
  const context = new Context(command);
  const targets = await readTargets(command, endpoints);
  const { store, prefix } = locationAt(to, context.bucket);
  const catalogue = new Catalogue(store, prefix);
  const job = { ...(await context.keyring.recipients(keys)), targets, catalogue, rebuilt, pin: pinReason(options) };
  const { snapshot, endpoint } = await interruptible((signal) => saveFromEndpoints({ ...job, signal })).catch(
    (cause: unknown) => {
      const advice = ' Check the endpoints. If it was rebuilt on purpose, give --rebuilt this once.';
      if (!(cause instanceof OlderHistoryError))
        throw new Error(`Nothing was saved to ${catalogue.location}`, { cause });
      throw new Error(`Nothing was saved to ${catalogue.location}: ${cause.message}.${advice}`);
    },
  );
  context.print({ ...snapshotRow(catalogue, snapshot), pinned: snapshot.pinned, endpoint }, savedText);
}
