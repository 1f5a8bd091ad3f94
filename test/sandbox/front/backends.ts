import aws4 from 'aws4';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ASSET_BUCKET, REGION } from '../account';
import { listen } from '../support/http';
import { ProcessGroup } from '../support/process-group';
import { until } from '../until';

export interface Executables {
  readonly node24: string;
  readonly minio: string;
  readonly motoServer: string;
}

export const MINIO_KEY = { accessKeyId: 'sandbox', secretAccessKey: 'sandbox-secret' };
const START_ATTEMPTS = 3;

/** The headers that make MinIO accept a request. `headers` are the `x-amz-` ones, which must all be signed. */
export function signForMinio(host: string, method: string, path: string, headers: Record<string, string> = {}) {
  const { 'x-amz-content-sha256': payload = 'UNSIGNED-PAYLOAD', ...others } = headers;
  const unsigned = { ...others, 'X-Amz-Content-Sha256': payload };
  const signed = aws4.sign({ service: 's3', region: REGION, host, method, path, headers: unsigned }, MINIO_KEY);
  return signed.headers as Record<string, string>;
}

export function createInMinio(host: string, bucket: string): Promise<Response> {
  return fetch(`http://${host}/${bucket}`, { method: 'PUT', headers: signForMinio(host, 'PUT', `/${bucket}`) });
}

/** MinIO and moto. Each starts when it is first asked for, and is known by its `host:port`. */
export class Backends {
  private readonly groups: ProcessGroup[] = [];
  private minioHost?: Promise<string>;
  private motoHost?: Promise<string>;
  private stopped = false;

  constructor(
    private readonly executables: Executables,
    private readonly directory: string,
  ) {}

  minio(): Promise<string> {
    return (this.minioHost ??= this.start('minio', {
      command: this.executables.minio,
      args: (port) => ['server', 'data', '--address', `127.0.0.1:${port}`, '--quiet'],
      env: {
        MINIO_ROOT_USER: MINIO_KEY.accessKeyId,
        MINIO_ROOT_PASSWORD: MINIO_KEY.secretAccessKey,
        MINIO_BROWSER: 'off',
        MINIO_UPDATE: 'off',
      },
      // MinIO answers its health check before it can store, so the first write is the check.
      probe: (host) => createInMinio(host, ASSET_BUCKET),
    }));
  }

  moto(): Promise<string> {
    return (this.motoHost ??= this.start('moto', {
      command: this.executables.motoServer,
      args: (port) => ['-H', '127.0.0.1', '-p', String(port)],
      env: { AWS_EC2_METADATA_DISABLED: 'true', MOTO_EC2_LOAD_DEFAULT_AMIS: 'false' },
      // moto loads a service on its first request, which would otherwise eat into a client's deadline.
      probe: async (host) => {
        await callMoto(host, 'kms', 'TrentService.ListKeys');
        await callMoto(host, 'logs', 'Logs_20140328.DescribeLogGroups');
        return callMoto(host, 'secretsmanager', 'secretsmanager.ListSecrets');
      },
    }));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all(this.groups.map((group) => group.kill()));
    await Promise.allSettled([this.minioHost, this.motoHost]);
  }

  private async start(name: string, server: Server): Promise<string> {
    const home = join(this.directory, name);
    mkdirSync(home, { recursive: true });
    // Neither server reports a port of its own choosing, and a free one can be taken before it binds.
    for (let attempt = 0; attempt < START_ATTEMPTS; attempt++) {
      const placeholder = await listen('127.0.0.1');
      await placeholder.close();
      if (this.stopped) throw new Error('The sandbox has stopped');
      const log = openSync(join(home, 'log'), 'a');
      const env = { PATH: process.env.PATH, HOME: home, ...server.env };
      const options = { cwd: home, env, stdio: ['ignore' as const, log, log] };
      const group = new ProcessGroup(server.command, server.args(placeholder.port), options);
      closeSync(log);
      this.groups.push(group);
      const host = `127.0.0.1:${placeholder.port}`;
      const ended = () => !group.leader.pid || group.leader.exitCode !== null || group.leader.signalCode !== null;
      await until(`${name} to start`, async () => ended() || (await server.probe(host)).ok, 120_000);
      if (!ended()) return host;
    }
    throw new Error(`${server.command} did not start:\n${readFileSync(join(home, 'log'), 'utf8')}`);
  }
}

interface Server {
  readonly command: string;
  readonly args: (port: number) => string[];
  readonly env: Record<string, string>;
  readonly probe: (host: string) => Promise<Response>;
}

export function callMoto(
  host: string,
  service: string,
  target: string,
  input: object = {},
  region = REGION,
): Promise<Response> {
  const headers = {
    // moto reads the service and the region from here, and checks no signature.
    authorization: `AWS4-HMAC-SHA256 Credential=sandbox/20000101/${region}/${service}/aws4_request`,
    'content-type': 'application/x-amz-json-1.1',
    'x-amz-target': target,
  };
  return fetch(`http://${host}/`, { method: 'POST', headers, body: JSON.stringify(input) });
}
