import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { DataVolume } from '../../lib/agent/volume/data-volume';
import { TransferKey } from '../../lib/agent/volume/transfer-key';
import { EtcdClient } from '../../lib/etcd/client';
import type { Staged } from '../../lib/model/state/record';
import { until, type Sandbox } from '../sandbox';
import type { EtcdBuild, Tools } from '../sandbox/tools';
import { ARCHITECTURE } from '../sandbox/tools/etcd-build';
import { LocalEtcd } from '../support/local-etcd';
import { AgentProcess, type Program } from './agent-process';
import type { News, Settings, Staging } from './agent/protocol';
import { callerOf, readContents, type Passwords } from './contents';
import type { Moment } from './moment';
import type { Contents } from './record';

/** It starts at once, and spends nothing on hashing passwords or on the disk. */
const ETCD_FLAGS = [
  ...['--heartbeat-interval=40', '--election-timeout=200', '--bcrypt-cost=4'],
  ...['--unsafe-no-fsync', '--enable-grpc-gateway=false'],
];

/** What all histories share. */
export interface World {
  readonly sandbox: Sandbox;
  readonly program: Program;
  readonly builds: Tools['etcd'];
}

/** An etcd that has just started, and what it held. */
export interface Started {
  readonly etcd: LocalEtcd;
  readonly client: EtcdClient;
  readonly dataDirectory: string;
  readonly revision: number;
  readonly contents: Contents;
  readonly origin?: Staged;
  stop(): Promise<void>;
}

/** One history's bucket, files and processes. */
export class Rig {
  readonly passwords: Passwords = new Map();
  private readonly directory: string;
  private readonly settings: Omit<Settings, 'rank' | 'volumeRoot'>;
  private readonly agents: AgentProcess[] = [];
  private readonly started: Pick<Started, 'stop'>[] = [];
  private restorer?: AgentProcess;
  private restores = 0;

  constructor(
    private readonly world: World,
    private readonly build: EtcdBuild,
    { bucket, maxDelayMs }: Pick<Settings, 'bucket' | 'maxDelayMs'>,
  ) {
    this.directory = mkdtempSync(join(world.sandbox.directory, 'history-'));
    const [releasesDirectory, keyPath] = [join(this.directory, 'releases'), join(this.directory, 'key')];
    // The tool of 3.4 cannot raise a revision.
    const tool = build.version.startsWith('3.4.') ? world.builds['3.5'] : build;
    mkdirSync(join(releasesDirectory, ARCHITECTURE), { recursive: true });
    for (const each of new Set([build, tool])) {
      symlinkSync(each.directory, join(releasesDirectory, ARCHITECTURE, each.version));
    }
    const versions = { version: build.version, toolVersion: tool.version };
    this.settings = { releasesDirectory, keyPath, bucket, maxDelayMs, ...versions };
  }

  async prepare(): Promise<void> {
    const s3 = new S3Client(this.world.sandbox.clientConfig);
    await s3.send(new CreateBucketCommand({ Bucket: this.settings.bucket })).finally(() => s3.destroy());
    await new TransferKey(this.settings.keyPath).identity();
  }

  get crashes(): string[] {
    return this.agents.flatMap(({ crash }) => crash ?? []);
  }

  startAgent(rank: number, onNews: (news: News) => void): AgentProcess {
    const volumeRoot = join(this.directory, `agent-${rank}`);
    this.agents.push(new AgentProcess(this.world.program, { ...this.settings, rank, volumeRoot }, onNews));
    return this.agents.at(-1)!;
  }

  /** On a volume of its own, as a new stack would. */
  stage(moment: Moment | undefined, revisionFloor = 0): Promise<Staging> {
    const token = `restore-${++this.restores}`;
    this.restorer ??= this.startAgent(0, () => undefined);
    return this.restorer.ask('stage', { volumeRoot: join(this.directory, token), token, revisionFloor, moment });
  }

  /** On what was staged, or else empty. */
  async startEtcd(origin?: Staged): Promise<Started> {
    const root = join(this.directory, origin?.token ?? 'first');
    const volume = new DataVolume(root);
    if (origin) await volume.adoptStaged(origin.token);
    const { dataDirectory } = volume;
    const startedMs = Date.now();
    const etcd = await LocalEtcd.start({ build: this.build, tls: true, flags: ETCD_FLAGS, dataDirectory });
    const client = new EtcdClient(etcd.target);
    const stop = async () => {
      await etcd.stop();
      client.close();
      rmSync(root, { recursive: true, force: true });
    };
    this.started.push({ stop });
    await until('etcd to answer', () => client.quorumRead());
    const revision = origin?.firstRevision ?? 1;
    const contents = await readContents(callerOf(client.connection), {
      revision,
      startedMs,
      passwords: this.passwords,
    });
    return { etcd, client, dataDirectory, revision, contents, origin, stop };
  }

  async stop(): Promise<void> {
    await Promise.all(this.agents.map((agent) => agent.kill()));
    await Promise.all(this.started.map((each) => each.stop()));
    rmSync(this.directory, { recursive: true, force: true });
  }
}
