import { createWriteStream } from 'node:fs';
import { readFile, rename, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { identityToRecipient } from 'age-encryption';
import { Command, InvalidArgumentError } from 'commander';
import { Catalogue, isSnapshotKey, type Snapshot } from '../snapshots/catalogue';
import { kmsIdentity } from '../snapshots/kms';
import type { SnapshotRow } from './cluster-status';
import { Context, withCommonOptions } from './context';
import { findCluster } from './find-cluster';
import { size, table } from './format';

export function snapshotCommand(): Command {
  const list = withCommonOptions(new Command('list'))
    .description('list snapshots, newest first')
    .argument('<source>', 'a stack, or s3://bucket/prefix', checkSource)
    .option('--cluster <name>', 'which cluster, if the stack has several')
    .action(async (source: string, options: { cluster?: string }, command: Command) => {
      const context = new Context(command);
      const { catalogue } = await locate(context, source, options.cluster);
      const rows = (await catalogue.list()).map((snapshot) => snapshotRow(catalogue, snapshot));
      context.print(rows, listText);
    });

  const fetch = withCommonOptions(new Command('fetch'))
    .description('download, decrypt and check a snapshot, giving a file that etcdutl restores')
    .argument('<source>', 'one snapshot in S3, or a stack or s3://bucket/prefix for its newest', checkSource)
    .requiredOption('--out <file>', 'where to write the plain snapshot')
    .option('--identity <file>', 'an age identity file; without one, KMS is used')
    .option('--cluster <name>', 'which cluster, if the stack has several')
    .action(async (source: string, options: { out: string; identity?: string; cluster?: string }, command: Command) => {
      const context = new Context(command);
      const identities = options.identity ? await readIdentities(options.identity) : [];
      const { catalogue, key } = await locate(context, source, options.cluster);
      const snapshot = await (key ? catalogue.find(key) : catalogue.newest());
      if (!snapshot) throw new Error(`There is no snapshot at ${catalogue.bucket.url(key ?? catalogue.prefix)}.`);
      const row = snapshotRow(catalogue, snapshot);
      await save(catalogue.read(snapshot, [...identities, kmsIdentity(context.kms)]), options.out).catch(
        (cause: unknown) => {
          throw new Error(`Cannot fetch ${row.location}, which is encrypted to ${row.encryptedTo.join(', ')}`, {
            cause,
          });
        },
      );
      context.print(
        { ...row, file: options.out },
        () => `Wrote ${options.out} (${size(row.bytes)}) from ${row.location}`,
      );
    });

  return new Command('snapshot').description('list and fetch snapshots').addCommand(list).addCommand(fetch);
}

export function snapshotRow(catalogue: Catalogue, { key, manifest }: Snapshot): SnapshotRow {
  const { revision, createdAt, etcdVersion, bytes, encryptedTo } = manifest;
  return { location: catalogue.bucket.url(key), revision, createdAt, etcdVersion, bytes, encryptedTo };
}

function checkSource(text: string): string {
  const source = text.trim();
  if (!/^(s3:\/\/[^/]|arn:|[a-z][a-z0-9-]*$)/i.test(source)) {
    throw new InvalidArgumentError('Give a stack name or an s3:// address.');
  }
  return source;
}

async function locate(
  context: Context,
  source: string,
  cluster?: string,
): Promise<{ catalogue: Catalogue; key?: string }> {
  const [, bucket, path = ''] = /^s3:\/\/([^/]+)\/*(.*?)\/*$/i.exec(source) ?? [];
  if (!bucket) {
    const { snapshots } = (await findCluster(context, source, cluster)).spec;
    return { catalogue: new Catalogue(context.bucket(snapshots.bucket), snapshots.prefix) };
  }
  const key = isSnapshotKey(path) ? path : undefined;
  const prefix = key ? key.slice(0, key.lastIndexOf('/') + 1) : path && `${path}/`;
  return { catalogue: new Catalogue(context.bucket(bucket), prefix), key };
}

/** Reads a file as age-keygen writes it. Its messages never quote the file. */
async function readIdentities(path: string): Promise<string[]> {
  const lines = (await readFile(path, 'utf8')).split('\n').map((line) => line.trim());
  const identities = lines.filter((line) => line.startsWith('AGE-SECRET-KEY-'));
  if (identities.length === 0) throw new Error(`${path} has no line that starts with AGE-SECRET-KEY-.`);
  for (const identity of identities) {
    await identityToRecipient(identity).catch(() => {
      throw new Error(`The key on line ${lines.indexOf(identity) + 1} of ${path} is cut short or mistyped.`);
    });
  }
  return identities;
}

/** The file gets its name only once it is whole. */
async function save(chunks: AsyncIterable<Uint8Array>, path: string): Promise<void> {
  const draft = `${path}.${process.pid}.part`;
  try {
    await pipeline(chunks, createWriteStream(draft, { mode: 0o600, flush: true }));
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

function listText(rows: SnapshotRow[]): string {
  if (rows.length === 0) return 'No snapshots.';
  const cells = rows.map((row) => [row.createdAt, String(row.revision), size(row.bytes), row.location]);
  return table([['TAKEN', 'REVISION', 'SIZE', 'LOCATION'], ...cells]);
}
