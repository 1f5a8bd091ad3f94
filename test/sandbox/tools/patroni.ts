import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { cached, withProgress } from './cache';
import { ensureCondaEnvironment } from './conda';
import { debianMirror, unpackDebianPackages } from './debian';
import { MissingTool } from './programs';

const MODULES = 'cdiff click dateutil dnspython etcd pkg-resources prettytable psutil six urllib3 wcwidth yaml';

/** Debian's `patronictl`, on the Python that it was built for. It is fetched on first use. */
export async function ensurePatronictl(): Promise<string> {
  const python = await ensureCondaEnvironment({
    name: 'python-3.11-psycopg2',
    packages: ['python=3.11', 'psycopg2'],
    description: 'Python for Patroni',
  });
  const directory = await cached('patroni-bookworm', async (entry) => {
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
    const script = `#!/bin/sh\nPYTHONPATH='${entry}/modules' exec '${python}/bin/python' -c 'from patroni.ctl import ctl; ctl()' "$@"\n`;
    await writeFile(path.join(entry, 'patronictl'), script, { mode: 0o755 });
  });
  return path.join(directory, 'patronictl');
}
