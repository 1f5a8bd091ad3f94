import { rmdir } from 'node:fs/promises';
import { cached, withProgress } from './cache';
import { findOnPath, MissingTool, reasonOf, run } from './programs';

export interface CondaEnvironment {
  /** Names the cache entry, so it must change when `packages` does. */
  readonly name: string;
  readonly packages: readonly string[];
  /** What a person could install instead. */
  readonly description: string;
  /** Compile Python ahead of time. It is slow, and only worth it where Python cannot keep what it compiles. */
  readonly precompile?: boolean;
}

/** The prefix of a cached environment made from conda-forge. */
export function ensureCondaEnvironment(environment: CondaEnvironment): Promise<string> {
  const { name, packages, description, precompile = false } = environment;
  return cached(name, async (prefix) => {
    const [installer] = ['micromamba', 'mamba', 'conda'].flatMap(findOnPath);
    if (!installer) throw new MissingTool(`${description} is missing: install micromamba, which will fetch it.`);

    // micromamba refuses a prefix that exists.
    await rmdir(prefix);
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    try {
      await withProgress(`${description} from conda-forge`, () =>
        run(installer, [...args, ...packages], { env: { MAMBA_COMPILE_PYC: String(precompile) } }),
      );
    } catch (error) {
      throw new MissingTool(`Install ${description}: conda-forge did not provide it (${reasonOf(error)}).`);
    }
  });
}
