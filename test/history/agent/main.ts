// As much of a member's agent as snapshots, the change log and staging need, in a process that can be frozen.
import { EventEmitter } from 'node:events';
import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { S3Client } from '@aws-sdk/client-s3';
import { workOf } from '../../../lib/agent/jobs';
import { Stager } from '../../../lib/agent/jobs/stager';
import { saveSnapshot } from '../../../lib/agent/jobs/snapshots';
import { Log } from '../../../lib/agent/log';
import type { Node } from '../../../lib/agent/node';
import { DataVolume } from '../../../lib/agent/volume/data-volume';
import { Installation } from '../../../lib/agent/volume/installation';
import { KeptAccess } from '../../../lib/agent/volume/kept-access';
import { TransferKey } from '../../../lib/agent/volume/transfer-key';
import { clientConfig } from '../../../lib/aws/client-config';
import { EtcdClient } from '../../../lib/etcd/client';
import { ClusterConnection, type ClusterOptions } from '../../../lib/etcd/grpc/cluster-connection';
import type { EtcdStatus, Observation } from '../../../lib/model/agent/decide/observation';
import { situationOf } from '../../../lib/model/agent/decide/situation';
import { messageOf } from '../../../lib/model/errors';
import { createKeyring } from '../../../lib/snapshots/keyring';
import { member, observation, present, record, spec } from '../../model/examples';
import { ARCHITECTURE } from '../../sandbox/tools/etcd-build';
import { BackupRounds, SHIPPING } from '../../support/backup-rounds';
import { STALL_MS, type Commands, type Message, type Order, type Serving, type Settings } from './protocol';

const ROUND_MS = 200;
const PREFIX = 'etcd/';

const settings: Settings = JSON.parse(process.argv[2]!);
const members = [0, 1].map((index) => member(index, { address: `127.0.0.${index + 1}` }));
const tell = (message: Message) => void process.send!(message);
let serving: Serving | undefined;
let probe: EtcdClient | undefined;
let isFenced = false;

class ToldLog extends Log {
  override write(level: string, message: string, fields: object = {}): void {
    tell({ kind: 'log', atMs: Date.now(), text: `${level}: ${message} ${JSON.stringify(fields)}` });
  }
}

/** Tells of work that succeeds, since a snapshot is there afterwards. */
async function told<T>(work: () => Promise<T>, wasAskedFor: boolean): Promise<T> {
  const fromMs = Date.now();
  const result = await work();
  if (result) tell({ kind: 'snapshot', fromMs, toMs: Date.now(), wasAskedFor });
  return result;
}

const { name, address } = members[settings.rank]!;
const [log, volume, transferKey] = [
  new ToldLog(name),
  new DataVolume(settings.volumeRoot),
  new TransferKey(settings.keyPath),
];
const node = {
  self: { name, address, stateBucket: 'state' },
  log,
  s3: new S3Client({ ...clientConfig(), forcePathStyle: true }),
  backups: new EventEmitter(),
  keyring: createKeyring(clientConfig()),
  volume,
  installation: new Installation(settings.releasesDirectory, ARCHITECTURE as Node['architecture']),
  transferKey,
  access: new KeptAccess(volume, transferKey, log),
  etcd: {
    connect: () => new EtcdClient(serving!.target),
    cluster: (_: unknown, options: ClusterOptions) => new ClusterConnection([serving!.target], options),
  },
} as unknown as Node;
const work = workOf(node);
const chores = new BackupRounds(node, SHIPPING, {
  ...work,
  bridge: (...given) => told(() => work.bridge(...given), false),
});
const keys = node.transferKey.recipient().then((recipient) => [{ type: 'age' as const, recipient }]);

async function observe(): Promise<Observation> {
  const { generation } = serving!;
  const { bucket, maxDelayMs, version } = settings;
  const snapshots = { bucket, prefix: PREFIX, changeLogSeconds: maxDelayMs / 1000, encryption: await keys };
  const local: EtcdStatus | undefined = isFenced ? undefined : await probe!.status();
  return observation({
    self: node.self,
    members: local && members,
    local,
    spec: present({ ...spec(), snapshots }),
    record: present(record({ generation, version } as any)),
    note: { started: local && { acceptsClients: true, version } },
  } as any);
}

async function round(): Promise<void> {
  const seen = serving && (await observe().catch(() => undefined));
  if (seen) chores.take(seen);
}

const commands: Commands = {
  async serve(next) {
    isFenced = !next;
    probe?.close();
    if (next) {
      [serving, probe] = [next, new EtcdClient(next.target)];
      mkdirSync(settings.volumeRoot, { recursive: true });
      rmSync(node.volume.dataDirectory, { force: true });
      symlinkSync(next.dataDirectory, node.volume.dataDirectory);
    }
    await round();
  },

  async snapshot() {
    const situation = situationOf(await observe())!;
    await told(() => saveSnapshot(node, situation, new AbortController().signal), true);
  },

  async stage({ volumeRoot, token, revisionFloor, moment }) {
    const { bucket, version, toolVersion } = settings;
    const volume = new DataVolume(volumeRoot);
    mkdirSync(volumeRoot, { recursive: true });
    const source = { location: `s3://${bucket}/${PREFIX}`, keys: await keys, moment };
    const job = { id: token, token, source, version, toolVersion, revisionFloor };
    const answer = await new Stager({ ...node, volume }, job, () => undefined, new AbortController().signal).run();
    if (answer?.failure) return { refusal: answer.failure };
    const { staged } = await volume.staging();
    if (!staged) throw new Error('The stager neither refused nor staged anything.');
    return { staged };
  },
};

process.on('message', ({ id, command, argument }: Order) => {
  commands[command](argument as never).then(
    (result) => tell({ kind: 'reply', id, result }),
    (error: unknown) => tell({ kind: 'reply', id, error: messageOf(error) }),
  );
});

let awakeAtMs = Date.now();
setInterval(() => {
  const [fromMs, toMs] = [awakeAtMs, (awakeAtMs = Date.now())];
  if (toMs - fromMs > STALL_MS) tell({ kind: 'stall', fromMs, toMs });
}, 100);

void (async () => {
  for (; ; await sleep(ROUND_MS)) await round();
})();
