import { createHash } from 'node:crypto';
import { appendFileSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { FileSystem } from 'aws-cdk-lib';
import { build } from 'esbuild';
import type * as Library from '../../lib';
import { cached } from '../sandbox/tools/cache';
import { attempt, MissingTool, run } from '../sandbox/tools/programs';
import { bundleMember } from './member-bundle';

/** Every commit that has been released. A cluster that one of them deployed must take today's code. */
export const RELEASES = ['8f58270'];

const ROOT = join(__dirname, '../..');
const AGENT = 'bundles/cdk-etcd-agent.js';
const MEMBER = 'bundles/process-member.js';

/** A released commit, built. */
export interface Release {
  readonly directory: string;
  /** The name that its agent has as an asset, and so in user data. */
  readonly agentAsset: string;
  /** Its agent, as a process-tier machine runs it. */
  readonly member: string;
}

/** Builds a commit from git's history with today's packages, unless it is in the cache. */
export async function buildRelease(commit: string): Promise<Release> {
  // A build links to this checkout's packages, and other checkouts may share the cache.
  const packages = createHash('sha256')
    .update(ROOT)
    .update(readFileSync(join(ROOT, 'package-lock.json')))
    .digest('hex');
  const directory = await cached(`release-${commit}-${packages.slice(0, 8)}`, async (empty) => {
    await extract(commit, empty);
    await compile(commit, empty);
  });
  const agentAsset = `${FileSystem.fingerprint(join(directory, AGENT))}.js`;
  return { directory, agentAsset, member: join(directory, MEMBER) };
}

/** Its constructs, which deploy its own bundles. They have today's types, since the API only grows. */
export function libraryOf({ directory }: Release): typeof Library {
  return jest.requireActual(join(directory, 'dist'));
}

async function extract(commit: string, directory: string): Promise<void> {
  const { code } = await attempt('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: ROOT });
  if (code !== 0) {
    throw new MissingTool(
      `Release ${commit} is not in this clone's history. If it is shallow, run git fetch --unshallow.`,
    );
  }
  const archive = join(directory, 'source.tar');
  await run('git', ['archive', '--output', archive, commit], { cwd: ROOT });
  await run('tar', ['-xf', archive], { cwd: directory });
  rmSync(archive);
}

async function compile(commit: string, directory: string): Promise<void> {
  symlinkSync(join(ROOT, 'node_modules'), join(directory, 'node_modules'));
  await run(process.execPath, ['scripts/bundle.mjs'], { cwd: directory });
  // So that user data tells its agent from today's, even while their code is the same.
  appendFileSync(join(directory, AGENT), `// ${commit}\n`);
  bundleMember(directory, join(directory, MEMBER));
  // File by file, as jsii would, since the constructs find the bundles by their own path.
  await build({ absWorkingDir: directory, entryPoints: ['lib/**/*.ts'], outdir: 'dist', format: 'cjs' });
}
