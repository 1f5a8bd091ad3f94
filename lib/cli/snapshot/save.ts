import { Command } from 'commander';
import { OlderHistoryError } from '../../model/snapshots/series';
import { Catalogue } from '../../snapshots/catalogue';
import { locationAt } from '../../snapshots/location';
import { Context, withCommonOptions } from '../context';
import { endpointsOption, readTargets, withEtcdOptions } from '../etcd-options';
import { size } from '../format';
import { interruptible } from '../interrupt';
import { chosenKeys, withRecipientOptions, type RecipientOptions } from './keys';
import { snapshotRow } from './list';
import { checkAddress } from './locate';
import { saveFromEndpoints } from './save-endpoints';

interface SaveOptions extends RecipientOptions {
  readonly endpoints?: string;
  readonly to?: string;
  readonly pin?: string | true;
  readonly rebuilt?: boolean;
}

export function saveCommand(): Command {
  const command = withCommonOptions(new Command('save'))
    .description('take a snapshot now')
    .addOption(endpointsOption())
    .option('--to <location>', 's3://bucket/prefix or a directory', checkAddress)
    .option('--pin [reason]', 'never prune it')
    .option('--rebuilt', "this etcd replaces the location's last one, though its revision is lower");
  return withEtcdOptions(withRecipientOptions(command)).action((options: SaveOptions) => saveAnyEtcd(command, options));
}

function pinReason({ pin }: SaveOptions): string | undefined {
  return pin === true ? '' : pin;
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
  context.print(
    { ...snapshotRow(catalogue, snapshot), pinned: snapshot.pinned, endpoint },
    (row) => `Saved revision ${row.revision} (${size(row.bytes)}) from ${endpoint} as ${row.location}`,
  );
}
