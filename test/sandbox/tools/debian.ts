import { existsSync } from 'node:fs';
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { findOnPath, run } from './programs';

export const DEBIAN_KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

/** The Debian mirror that this system's apt uses, if it uses one. */
export async function debianMirror(): Promise<string | undefined> {
  if (findOnPath('apt-get').length === 0 || !existsSync(DEBIAN_KEYRING)) return undefined;
  // Without release information, so that it works before the first `apt-get update`.
  const format = '$(REPO_URI) $(RELEASE) $(COMPONENT)';
  return mirrorAmong(await run('apt-get', ['indextargets', '--no-release-info', '--format', format]));
}

/** Picks Debian's main archive out of lines of "URI suite component". */
export function mirrorAmong(sources: string): string | undefined {
  return /^(\S+\/debian(?:\.list)?)\/? [a-z]+ main$/m.exec(sources)?.[1];
}

/**
 * Unpacks packages of any suite under `workDirectory` and returns their root. apt checks the signatures, but with
 * lists of its own: this needs no root, and the system's packages stay as they are.
 */
export async function unpackDebianPackages(request: {
  mirror: string;
  suite: string;
  packages: readonly string[];
  workDirectory: string;
}): Promise<string> {
  const { mirror, suite, packages, workDirectory } = request;
  const within = (name: string) => path.join(workDirectory, name);
  for (const name of ['lists/partial', 'cache', 'empty']) await mkdir(within(name), { recursive: true });
  await writeFile(within('sources.list'), `deb [signed-by=${DEBIAN_KEYRING}] ${mirror} ${suite} main\n`);
  await writeFile(
    within('apt.conf'),
    `Dir::Etc::SourceList "${within('sources.list')}";
     Dir::Etc::SourceParts "${within('empty')}";
     Dir::State::Lists "${within('lists')}";
     Dir::Cache "${within('cache')}";
     Acquire::Languages "none";
     Acquire::Retries "2";
     APT::Default-Release "";
     APT::Update::Error-Mode "any";
     #clear APT::Update::Post-Invoke;
     #clear APT::Update::Post-Invoke-Success;\n`,
  );

  const apt = (...args: string[]) => run('apt-get', ['-c', within('apt.conf'), ...args], { cwd: workDirectory });
  await apt('update');
  await apt('download', ...packages.map((name) => `${name}/${suite}`));
  for (const file of await readdir(workDirectory)) {
    if (file.endsWith('.deb')) await run('dpkg-deb', ['--extract', within(file), within('root')]);
  }
  return within('root');
}
