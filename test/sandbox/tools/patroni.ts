import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { cached, withProgress } from './cache';
import { ensureCondaEnvironment } from './conda';
import { debianMirror, unpackDebianPackages } from './debian';
import { MissingTool } from './programs';

const MODULES = 'cdiff click dateutil dnspython etcd pkg-resources prettytable psutil six urllib3 wcwidth yaml';

const PROGRAMS = { patronictl: 'from patroni.ctl import ctl as main', patroni: 'from patroni.__main__ import main' };

/** The directory of Debian's `patroni` and `patronictl`, on the Python that they were built for. It is fetched on first use. */
export async function ensurePatroni(): Promise<string> {
  const python = await ensureCondaEnvironment({
    name: 'python-3.11-psycopg2',
    packages: ['python=3.11', 'psycopg2'],
    description: 'Python for Patroni',
  });
  return cached('patroni-bookworm-2', async (entry) => {
    const mirror = await debianMirror();
    if (!mirror)
      throw new MissingTool("Patroni is missing: it comes from Debian's archive, which apt does not use here.");
    const workDirectory = path.join(entry, 'work');
    await mkdir(workDirectory);
    const packages = ['patroni', ...MODULES.split(' ').map((name) => `python3-${name}`)];
    const root = await withProgress('Patroni from Debian', () =>
      unpackDebianPackages({ mirror, suite: 'bookworm', packages, workDirectory }),
    );
    await rename(path.join(root, 'usr/lib/python3/dist-packages'), path.join(entry, 'modules'));
    await rm(workDirectory, { recursive: true });
    for (const [name, code] of Object.entries(PROGRAMS)) {
      const script = `#!/bin/sh\nPYTHONPATH='${entry}/modules' exec '${python}/bin/python' -c '${code}; main()' "$@"\n`;
      await writeFile(path.join(entry, name), script, { mode: 0o755 });
    }
  });
}

/** The directory of its programs. */
export async function ensurePostgres(): Promise<string> {
  const environment = { name: 'postgresql-15', packages: ['postgresql=15'], description: 'PostgreSQL' };
  return path.join(await ensureCondaEnvironment(environment), 'bin');
}
