import { EventEmitter } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SYSTEM_CLOCK } from '../../lib/agent/clock';
import { Stager } from '../../lib/agent/jobs/stager';
import { saveSnapshot } from '../../lib/agent/jobs/snapshots';
import type { Say } from '../../lib/agent/jobs/tools';
import type { Node } from '../../lib/agent/node';
import { DataVolume } from '../../lib/agent/volume/data-volume';
import { KeptAccess } from '../../lib/agent/volume/kept-access';
import { TransferKey } from '../../lib/agent/volume/transfer-key';
import { Bucket } from '../../lib/aws/bucket';
import { clientConfig } from '../../lib/aws/client-config';
import { EtcdClient } from '../../lib/etcd/client';
import type { Target } from '../../lib/etcd/grpc/connection';
import { OfflineTool } from '../../lib/etcd/programs/offline';
import type { Observation } from '../../lib/model/agent/decide/observation';
import { situationOf } from '../../lib/model/agent/decide/situation';
import type { Staging } from '../../lib/model/agent/decide/step';
import { createKeyring } from '../../lib/snapshots/keyring';
import { etcdStatus, member, observation, present, record, spec } from '../model/examples';
import { ensureTools, type EtcdBuild } from '../sandbox/tools';
import { BackupRounds, SHIPPING } from './backup-rounds';
import { EtcdData } from './etcd-data';
import type { withBuckets } from './s3-bucket';

export const BACKUP_PREFIX = 'etcd/';

export interface BackupAgentOptions {
  /** The member whose etcd it looks at. */
  readonly etcd: { readonly target: Target; readonly dataDirectory: string };
  readonly clusterId: string;
  readonly generation?: number;
  /** Of the members a-0 to a-2, of which the lowest that is healthy ships. */
  readonly index?: number;
  readonly healthy?: readonly number[];
  readonly encryption?: readonly object[];
  readonly everySeconds?: number;
  readonly owner?: string;
  readonly copies?: readonly object[];
}

/** The rounds of one member's agent, in this process, as far as snapshots, the log and staging go. */
export class BackupAgent {
  readonly node: Node;
  readonly chores: BackupRounds;
  private rounds?: NodeJS.Timeout;

  constructor(
    private readonly world: ReturnType<typeof withBuckets>,
    private readonly options: BackupAgentOptions,
  ) {
    const { index = 0, etcd, owner = 'state' } = options;
    const root = mkdtempSync(join(dirname(etcd.dataDirectory), 'volume-'));
    const volume = Object.assign(new DataVolume(root), { dataDirectory: etcd.dataDirectory });
    const transferKey = new TransferKey(join(root, 'transfer-key'));
    const log = { write() {}, ongoing() {} };
    this.node = {
      self: { name: `a-${index}`, address: member(index).address, stateBucket: owner },
      s3: world.s3,
      bucketAt: ({ bucket }: { bucket: string }) => new Bucket(world.s3, bucket),
      backups: new EventEmitter(),
      clock: SYSTEM_CLOCK,
      keyring: createKeyring({ ...clientConfig(), ...world.sandbox.clientConfig }),
      log,
      etcd: { connect: () => new EtcdClient(etcd.target), cluster: () => new EtcdData(etcd) },
      volume,
      transferKey,
      access: new KeptAccess(volume, transferKey, log as any),
    } as unknown as Node;
    this.chores = new BackupRounds(this.node, SHIPPING);
  }

  get location(): string {
    return this.world.bucket.url(BACKUP_PREFIX);
  }

  start(): void {
    const client = new EtcdClient(this.options.etcd.target);
    const round = async () => {
      const revision = await client.quorumRead();
      if (this.rounds === rounds) this.chores.take(this.observe(revision));
    };
    const rounds = (this.rounds = setInterval(() => void round().catch(() => undefined), 50));
    this.closeClient = () => client.close();
  }

  stop(): void {
    clearInterval(this.rounds);
    this.rounds = undefined;
    this.closeClient();
    this.chores.take(this.observe(0, []));
  }

  snapshot(pin?: string) {
    return saveSnapshot(this.node, situationOf(this.observe(0))!, new AbortController().signal, { pin });
  }

  /** Returns the staged data directory and its mark, or throws what the member would answer. */
  async stage(build: EtcdBuild, job: Pick<Staging, 'source' | 'access'>, say: Say = () => {}, signal?: AbortSignal) {
    const tools = (await ensureTools()).etcd;
    const toolBuild = build.version.startsWith('3.4.') ? tools['3.5'] : build;
    const installation = {
      server: () => ({ binary: join(build.directory, 'etcd'), env: {} }),
      tool: (_: string, stopping?: AbortSignal) => new OfflineTool(join(toolBuild.directory, 'etcdutl'), stopping),
    };
    const node = { ...this.node, installation } as unknown as Node;
    const terms = { id: 'r1', token: 'r1', version: build.version, toolVersion: toolBuild.version, revisionFloor: 0 };
    const answer = await new Stager(node, { ...terms, ...job }, say, signal ?? new AbortController().signal).run();
    if (answer) throw new Error(answer.failure);
    return { dataDirectory: node.volume.stagedData, staged: (await node.volume.staging()).staged! };
  }

  observe(revision: number, healthy = this.options.healthy ?? [0, 1, 2]): Observation {
    const { clusterId, generation: number = 1, encryption = [{ type: 'none' }] } = this.options;
    const snapshots = {
      bucket: this.world.bucket.name,
      prefix: BACKUP_PREFIX,
      changeLogSeconds: 0.2,
      everySeconds: this.options.everySeconds ?? 0.2,
      encryption,
      copies: this.options.copies,
    };
    return observation({
      self: this.node.self,
      members: healthy.map((each) => member(each)),
      local: etcdStatus({ revision }),
      spec: present({ ...spec(), snapshots }),
      record: present(record({ generation: { ...record().generation!, number, clusterId } })),
    } as any);
  }

  private closeClient = (): void => undefined;
}
