import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ClientSecret } from '../model/clients/config';
import { ifExists, writeWholeFile } from './files';

export const CREDENTIAL_FILES = {
  ca: 'ca.pem',
  key: 'key.pem',
  cert: 'cert.pem',
  username: 'username',
  password: 'password',
} as const;

/** Puts what the secret holds in the directory, for its owner alone. `prepare` sees each file before it is in place. */
export async function saveCredentials(
  directory: string,
  secret: ClientSecret,
  prepare?: (path: string) => Promise<void>,
): Promise<void> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  for (const [field, name] of Object.entries(CREDENTIAL_FILES)) {
    const [path, text] = [join(directory, name), secret[field as keyof typeof CREDENTIAL_FILES]];
    if (text !== undefined && (await ifExists(readFile(path, 'utf8'))) !== text)
      await writeWholeFile(path, text, { prepare });
  }
}
