import { buildSync } from 'esbuild';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { ASSET_BUCKET, REGION } from '../sandbox/account';
import { Backends, MINIO_KEY } from '../sandbox/front/backends';
import { ensureTools } from '../sandbox/tools';
import { ensureCondaEnvironment } from '../sandbox/tools/conda';
import type { LocalEtcd } from '../support/local-etcd';
import { BUNDLES, printedBy, run } from '../support/run';
import { startBaselineEtcd } from './baseline-data';

const AWS_CLI = { name: 'awscli-2', packages: ['awscli=2'], description: 'The AWS CLI', precompile: true };

/** Loaded before the CLI. At its exit it notes what the kernel counted. */
export const PROBE = `process.on('exit', () => {
  const fs = require('node:fs');
  fs.writeFileSync(__filename + '.txt', fs.readFileSync('/proc/self/status') + fs.readFileSync('/proc/self/io'));
});`;

export interface Measured {
  readonly seconds: number;
  /** The same restore, with `--skip-hash-check` for etcdutl because `fetch` has just made that check. */
  readonly secondsCheckingOnce?: number;
  /** Of the CLI. */
  readonly peakBytes?: number;
  readonly writtenBytes?: number;
}

/** One way to back up and to restore. */
export interface Contender {
  readonly name: string;
  backUp(): Promise<Measured>;
  /** From its last backup to a data directory. */
  restore(): Promise<Measured>;
  /** The same in seconds, as a member does it. */
  stage?(): Promise<number>;
}

export type Rig = Awaited<ReturnType<typeof assemble>>;

/** etcd with the baseline's data times `scale`, and MinIO with nothing in front of it. */
export async function withRig<T>(scale: number, work: (rig: Rig) => Promise<T>): Promise<T> {
  const directory = mkdtempSync(join(tmpdir(), 'bench-snapshots-'));
  const backends = new Backends(await ensureTools(), directory);
  const { etcd, stop } = await startBaselineEtcd(scale);
  try {
    return await work(await assemble(directory, await backends.minio(), etcd));
  } finally {
    await Promise.all([stop(), backends.stop()]);
    rmSync(directory, { recursive: true, force: true });
  }
}

async function assemble(directory: string, minio: string, etcd: LocalEtcd) {
  const tools = await ensureTools();
  const [scratch, key, probe] = [join(directory, 'scratch'), join(directory, 'key.txt'), join(directory, 'probe.js')];
  const [file, data] = [join(scratch, 'snapshot.db'), join(scratch, 'data')];
  const identity = await generateIdentity();
  const recipient = await identityToRecipient(identity);
  writeFileSync(key, identity);
  writeFileSync(probe, PROBE);
  const env = {
    HOME: directory,
    AWS_ENDPOINT_URL: `http://${minio}`,
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: MINIO_KEY.accessKeyId,
    AWS_SECRET_ACCESS_KEY: MINIO_KEY.secretAccessKey,
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    ETCDCTL: join(tools.etcd['3.5'].directory, 'etcdctl'),
    ETCDUTL: join(tools.etcd['3.5'].directory, 'etcdutl'),
    AGE: tools.age,
    ZSTD: tools.zstd,
    AWS: join(await ensureCondaEnvironment(AWS_CLI), 'bin/aws'),
    ...{ URL: etcd.url, FILE: file, DATA: data, KEY: key, RECIPIENT: recipient, PROBE: probe },
    CLI: join(BUNDLES, 'cdk-etcd.js'),
  };

  /** Each run starts with no files, and with nothing left for the disk to write. */
  async function settle(): Promise<void> {
    await rm(scratch, { recursive: true, force: true });
    await mkdir(scratch);
    await run('sync', ['-f', directory]);
  }

  async function time(script: string, more: Record<string, string>): Promise<Measured> {
    const started = performance.now();
    const { code, stderr } = await run('bash', ['-eo', 'pipefail', '-c', script], { ...env, ...more });
    if (code !== 0) throw new Error(`${script} exited with ${code}: ${stderr}`);
    return { seconds: (performance.now() - started) / 1000 };
  }

  const etcdutl = '"$ETCDUTL" snapshot restore "$FILE" --data-dir "$DATA"';
  const object = { OBJECT: `s3://${ASSET_BUCKET}/pipeline.db.zst.age` };
  const pipeline: Contender = {
    name: 'The pipeline',
    backUp: () =>
      time(
        `"$ETCDCTL" --endpoints "$URL" snapshot save "$FILE"
         "$ZSTD" -1 -T2 -c "$FILE" | "$AGE" -r "$RECIPIENT" | "$AWS" s3 cp - "$OBJECT"`,
        object,
      ),
    restore: () => time(`"$AWS" s3 cp "$OBJECT" - | "$AGE" -d -i "$KEY" | "$ZSTD" -d > "$FILE"; ${etcdutl}`, object),
  };

  let locations = 0;
  async function cliOn(node: string): Promise<Contender> {
    let location = '';
    const measure = async (rest: string): Promise<Measured> => {
      const script = `"$NODE" --require "$PROBE" "$CLI" snapshot ${rest}`;
      const { seconds } = await time(script, { NODE: node, LOCATION: location });
      const counted = (name: string) =>
        Number(readFileSync(`${probe}.txt`, 'utf8').split(`\n${name}:`)[1]!.match(/\d+/));
      return { seconds, peakBytes: counted('VmHWM') * 1024, writtenBytes: counted('write_bytes') };
    };
    return {
      name: `\`cdk-etcd\`, Node ${(await run(node, ['--version'])).stdout.trim().slice(1)}`,
      backUp() {
        location = `s3://${ASSET_BUCKET}/${locations++}`;
        return measure('save --endpoints "$URL" --to "$LOCATION" --age-recipient "$RECIPIENT"');
      },
      async stage() {
        const outfile = join(directory, 'stage-once.js');
        buildSync({ entryPoints: [join(__dirname, 'stage-once.ts')], outfile, bundle: true, platform: 'node' });
        return Number(printedBy(await run(node, [outfile], { ...env, LOCATION: location })));
      },
      async restore() {
        const fetched = await measure('fetch "$LOCATION" --identity "$KEY" --out "$FILE"');
        const total = async (flag: string) => {
          const { seconds } = await time(`${etcdutl} ${flag}`, {});
          await rm(data, { recursive: true });
          await run('sync', ['-f', directory]);
          return fetched.seconds + seconds;
        };
        return { ...fetched, seconds: await total(''), secondsCheckingOnce: await total('--skip-hash-check') };
      },
    };
  }

  return { etcd, pipeline, node24: await cliOn(tools.node24), thisNode: await cliOn(process.execPath), settle };
}
