import { existsSync } from 'node:fs';
import { chmod, copyFile, readdir, rm } from 'node:fs/promises';
import path from 'node:path';
import { cached, findCached, withProgress } from './cache';
import { type CondaEnvironment, ensureCondaEnvironment } from './conda';
import { DEBIAN_KEYRING, debianMirror, unpackDebianPackages } from './debian';
import { NODE_24 } from './index';
import { allFinished, findOnPath, MissingTool, reasonOf, run } from './programs';

/** Directories in the cache. Node and the AWS CLI never come from PATH, since they have to run inside the image. */
export interface HostTools {
  readonly rootImage: string;
  readonly node24Prefix: string;
  readonly awsCliPrefix: string;
}

const AWS_CLI: CondaEnvironment = {
  name: 'awscli-2',
  packages: ['awscli>=2.13,<3'],
  description: 'the AWS CLI v2',
  precompile: true,
};

/** Bookworm has systemd 252, as Amazon Linux 2023 does. The name must change when the rest does. */
const ROOT_IMAGE = {
  name: 'root-bookworm-1',
  suite: 'bookworm',
  packages: ['systemd', 'systemd-sysv', 'dbus', 'iproute2', 'xfsprogs', 'procps', 'curl'],
};

const PACKAGE_OF_PROGRAM = {
  debootstrap: 'debootstrap',
  'systemd-nspawn': 'systemd-container',
  journalctl: 'systemd',
  xfs_io: 'xfsprogs',
  ip: 'iproute2',
  losetup: 'mount',
  nsenter: 'util-linux',
};

/** Only the fault stories need these, so that CI need not wait for them. */
const PACKAGE_OF_FAULT_PROGRAM = { nft: 'nftables', strace: 'strace' };
const FAKETIME = { name: `libfaketime-${ROOT_IMAGE.suite}`, file: 'libfaketimeMT.so.1' };

/** Installs and caches what the host tier needs. It uses the network, so call it before entering the private one. */
export async function ensureHostTools(): Promise<HostTools> {
  if (process.getuid?.() !== 0) throw new MissingTool("Run this as root: the host tier's tools need it.");
  const [rootImage, node24Prefix, awsCliPrefix] = await allFinished([
    installPackages(missingPackages()).then(ensureRootImage),
    ensureCondaEnvironment(NODE_24),
    ensureCondaEnvironment(AWS_CLI),
  ]);
  return { rootImage, node24Prefix, awsCliPrefix };
}

/** What `ensureHostTools` left behind, for use where there is no network. */
export function requireHostTools(): HostTools {
  const [rootImage, node24Prefix, awsCliPrefix] = [ROOT_IMAGE, NODE_24, AWS_CLI].map(({ name }) => findCached(name));
  if (!rootImage || !node24Prefix || !awsCliPrefix || missingPackages().length > 0) {
    throw new MissingTool("The host tier's tools are missing: run `npx tsx test/sandbox/tools/fetch.ts --host` first.");
  }
  return { rootImage, node24Prefix, awsCliPrefix };
}

/** As `ensureHostTools`, and after it, for partitions, slow disks and wrong clocks. */
export async function ensureFaultTools(): Promise<void> {
  await allFinished([installPackages(missingPackages(PACKAGE_OF_FAULT_PROGRAM)), ensureFaketime()]);
}

/** The path of libfaketime, as built for the root image. */
export function requireFaketime(): string {
  const directory = findCached(FAKETIME.name);
  if (!directory) throw new MissingTool('libfaketime is missing: run `npx tsx test/sandbox/tools/fetch.ts --faults`.');
  return path.join(directory, FAKETIME.file);
}

function missingPackages(packageOfProgram: Record<string, string> = PACKAGE_OF_PROGRAM): string[] {
  const missing = Object.entries(packageOfProgram).filter(([program]) => findOnPath(program).length === 0);
  return [...missing.map(([, name]) => name), ...(existsSync(DEBIAN_KEYRING) ? [] : ['debian-archive-keyring'])];
}

async function installPackages(packages: string[]): Promise<void> {
  if (packages.length === 0) return;

  const apt = (...args: string[]) =>
    run('apt-get', ['-o', 'DPkg::Lock::Timeout=300', ...args], { env: { DEBIAN_FRONTEND: 'noninteractive' } });
  try {
    await withProgress(`${packages.join(', ')} with apt-get`, async () => {
      // One broken third-party source fails an update. If that matters, the install will say so.
      await apt('update').catch(() => {});
      await apt('install', '--yes', '--no-install-recommends', ...packages);
    });
  } catch (error) {
    throw new MissingTool(`Install ${packages.join(', ')} (${reasonOf(error)}).`);
  }
}

function ensureRootImage(): Promise<string> {
  const { name, suite, packages } = ROOT_IMAGE;
  return cached(name, (root) =>
    withProgress(`a Debian ${suite} root image`, async () => {
      const mirror = await debianMirror();
      const options = ['--variant=minbase', `--include=${packages.join(',')}`, `--keyring=${DEBIAN_KEYRING}`];
      // In a mount namespace of its own, so that an interrupted run leaves nothing mounted in the cache.
      await run('unshare', ['--mount', 'debootstrap', ...options, suite, root, ...(mirror ? [mirror] : [])]);
      await chmod(root, 0o755);
      for (const unwanted of ['var/cache/apt', 'var/lib/apt/lists', 'usr/share/doc', 'usr/share/locale']) {
        await rm(path.join(root, unwanted), { recursive: true, force: true });
      }
    }),
  );
}

function ensureFaketime(): Promise<string> {
  return cached(FAKETIME.name, (directory) =>
    withProgress('libfaketime', async () => {
      const mirror = await debianMirror();
      if (!mirror) throw new MissingTool("Add a Debian mirror to apt's sources: libfaketime comes from there.");
      const workDirectory = path.join(directory, 'work');
      const { suite } = ROOT_IMAGE;
      const root = await unpackDebianPackages({ mirror, suite, packages: ['libfaketime'], workDirectory });
      const library = (await readdir(root, { recursive: true })).find((file) => file.endsWith(FAKETIME.file));
      if (!library) throw new Error(`Debian's libfaketime holds no ${FAKETIME.file}`);
      await copyFile(path.join(root, library), path.join(directory, FAKETIME.file));
      await rm(workDirectory, { recursive: true });
    }),
  );
}
