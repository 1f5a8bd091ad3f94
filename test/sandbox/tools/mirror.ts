import { once } from 'node:events';
import { createReadStream, statSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import type { EtcdBuild } from './etcd-build';
import { type ReleaseArchive, releaseArchive } from './release-archive';

/** Stands in for the site that etcd's releases are downloaded from. */
export interface Mirror {
  readonly url: string;
  /** Serves the build at `<url>/v<version>/<file name>`, in place of any earlier build of that version. */
  publish(build: EtcdBuild): Promise<{ version: string; sha256: string }>;
  stop(): Promise<void>;
}

export async function startMirror(address = '127.0.0.1'): Promise<Mirror> {
  const archives = new Map<string, ReleaseArchive>();
  const server = createServer((request, response) => {
    const [, tag = '', fileName] = /^\/([^/]+)\/([^/]+)$/.exec(request.url ?? '') ?? [];
    const archive = archives.get(tag);
    if (archive && fileName === archive.fileName) {
      response.writeHead(200, {
        'content-type': 'application/octet-stream',
        'content-length': statSync(archive.path).size,
      });
      // A client that hangs up is no fault of the mirror's.
      pipeline(createReadStream(archive.path), response, () => {});
    } else if (archive && fileName === 'SHA256SUMS') {
      response.end(`${archive.sha256}  ${archive.fileName}\n`);
    } else {
      response.writeHead(404).end('Not Found');
    }
  });
  await once(server.listen(0, address), 'listening');

  return {
    url: `http://${address}:${(server.address() as AddressInfo).port}`,
    async publish(build) {
      const archive = await releaseArchive(build);
      archives.set(`v${build.version}`, archive);
      return { version: build.version, sha256: archive.sha256 };
    },
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
