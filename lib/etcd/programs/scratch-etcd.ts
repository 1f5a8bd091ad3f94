import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../model/errors';
import { createAuthority, issueLeaf } from '../certificates';
import { EtcdClient } from '../client';
import { exitReason } from './exit-reason';
import { asArguments, REPLAY_ENVIRONMENT, REPLAY_LIMITS } from './flags';
import { programEnvironment } from './environment';

/** etcd names a socket's file after the URL's host and port. */
const SOCKETS = { client: 'localhost:1', peer: 'localhost:2' };
/** Most of it goes to building the index of keys. */
const START_PATIENCE_MS = 15 * 60_000;

export interface ScratchEtcd {
  readonly binary: string;
  readonly dataDirectory: string;
  readonly env?: Readonly<Record<string, string>>;
  /** Lifts the limits on a request, and flushes nothing: what counts is the snapshot that is taken at the end. */
  readonly isWrittenTo?: boolean;
  /** For a directory that the next minor is to start on. */
  readonly forcesRaftSnapshot?: boolean;
  /** Kills it, which fails the work's calls. */
  readonly signal?: AbortSignal;
}

/**
 * Runs etcd on a directory that may be changed and thrown away, as a cluster of one, for as long as `work` takes. It
 * opens no port. Its throwaway certificate names `root`, so `work` can read a database that has auth on.
 */
export async function withScratchEtcd<T>(etcd: ScratchEtcd, work: (client: EtcdClient) => Promise<T>): Promise<T> {
  const home = await mkdtemp(join(tmpdir(), 'cdk-etcd-'));
  const authority = await createAuthority('scratch');
  const leaf = await issueLeaf(authority, { commonName: 'root', names: ['localhost'], days: 1 });
  await writeFile(join(home, 'ca.pem'), authority.cert);
  await writeFile(join(home, 'leaf.pem'), leaf.cert + leaf.key);

  const env = programEnvironment({ ...etcd.env, ...(etcd.isWrittenTo && REPLAY_ENVIRONMENT) });
  const child = spawn(etcd.binary, flags(etcd), { cwd: home, env, stdio: ['ignore', 'ignore', 'pipe'] });
  const kill = (): boolean => child.kill('SIGKILL');
  etcd.signal?.addEventListener('abort', kill);
  let output = '';
  child.stderr.on('data', (chunk: Buffer) => (output = (output + chunk.toString()).slice(-20_000)));
  let ending: string | undefined;
  const ended = once(child, 'close')
    .then(() => exitReason(output), messageOf)
    .then((reason) => (ending = reason));

  const target = {
    url: `unixs:${join(home, SOCKETS.client)}`,
    tls: { ca: authority.cert, ...leaf, serverName: 'localhost' },
  };
  try {
    for (const giveUpAt = performance.now() + START_PATIENCE_MS; ; await sleep(50)) {
      etcd.signal?.throwIfAborted();
      if (ending !== undefined) throw new Error(`etcd does not start on it: ${ending}`);
      if (performance.now() > giveUpAt) throw new Error('etcd does not finish starting on it');
      const client = new EtcdClient(target);
      try {
        // Like a quorum read this goes through the log, and it also works when an alarm forbids reads.
        if (
          await client.disarm().then(
            () => true,
            () => false,
          )
        )
          return await work(client);
      } finally {
        client.close();
      }
    }
  } finally {
    etcd.signal?.removeEventListener('abort', kill);
    kill();
    await ended;
    await rm(home, { recursive: true, force: true });
  }
}

function flags({ dataDirectory, isWrittenTo, forcesRaftSnapshot }: ScratchEtcd): string[] {
  const [client, peer] = [`unixs://${SOCKETS.client}`, `unix://${SOCKETS.peer}`];
  return [
    ...[`--data-dir=${resolve(dataDirectory)}`, '--force-new-cluster', '--logger=zap'],
    ...[`--listen-client-urls=${client}`, `--advertise-client-urls=${client}`],
    ...[`--listen-peer-urls=${peer}`, `--initial-advertise-peer-urls=${peer}`, `--initial-cluster=default=${peer}`],
    ...['--client-cert-auth', '--trusted-ca-file=ca.pem', '--cert-file=leaf.pem', '--key-file=leaf.pem'],
    // With the gateway on, etcd logs a failure for each try to reach itself.
    '--enable-grpc-gateway=false',
    '--quota-backend-bytes=-1',
    ...(forcesRaftSnapshot ? ['--snapshot-count=1'] : []),
    ...(isWrittenTo ? ['--unsafe-no-fsync', ...asArguments(REPLAY_LIMITS)] : []),
  ];
}
