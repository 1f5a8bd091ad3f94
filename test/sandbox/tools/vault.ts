import path from 'node:path';
import { ensureCondaEnvironment } from './conda';

/** Only the example provider's test needs it, so it is fetched on first use. */
export async function ensureVault(): Promise<string> {
  return path.join(
    await ensureCondaEnvironment({ name: 'vault', packages: ['vault'], description: 'Vault' }),
    'bin/vault',
  );
}
