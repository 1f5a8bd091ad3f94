import { EventEmitter } from 'node:events';
import { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { CloudWatchLogsClient } from '@aws-sdk/client-cloudwatch-logs';
import { EC2Client } from '@aws-sdk/client-ec2';
import { S3Client } from '@aws-sdk/client-s3';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { Bucket } from '../aws/bucket';
import { clientConfig } from '../aws/client-config';
import { ThisInstance } from '../aws/instance';
import { LogStreams } from '../aws/log-streams';
import { Secrets } from '../aws/secrets';
import { Stacks } from '../aws/stacks';
import { StateStore } from '../aws/state-store';
import { Wait } from '../heartbeat/wait';
import type { WaitName } from '../model/agent/deploy-watch';
import { STATE_KEYS } from '../model/layout';
import type { BootConfig } from '../model/machine/boot-config';
import type { BackupPlace } from '../model/standby/config';
import type { Architecture } from '../model/upgrades/releases';
import { createKeyring, type Keyring } from '../snapshots/keyring';
import { SYSTEM_CLOCK, type Clock } from './clock';
import { ClusterProbe } from './cluster-probe';
import type { Host } from './host';
import { Log } from './log';
import { keepMetadataFromProxies } from './no-proxy';
import { DataVolume } from './volume/data-volume';
import { Installation } from './volume/installation';
import { KeptAccess } from './volume/kept-access';
import { TlsStore } from './volume/tls-store';
import { TransferKey } from './volume/transfer-key';

/** Everything that one member's agent works with. */
export interface Node {
  readonly self: BootConfig;
  readonly architecture: Architecture;
  readonly clock: Clock;
  readonly log: Log;
  readonly logStreams: LogStreams;
  readonly host: Host;
  readonly volume: DataVolume;
  readonly installation: Installation;
  readonly tls: TlsStore;
  readonly transferKey: TransferKey;
  readonly access: KeptAccess;
  readonly etcd: ClusterProbe;
  readonly instance: ThisInstance;
  readonly state: StateStore;
  readonly stacks: Stacks;
  readonly waits: Record<WaitName, Wait>;
  readonly secrets: Secrets;
  readonly s3: S3Client;
  readonly bucketAt: (place: Pick<BackupPlace, 'bucket' | 'region'>) => Bucket;
  /** Tells of each object that this agent has added to the snapshots' location. */
  readonly backups: EventEmitter<{ added: [key: string] }>;
  readonly keyring: Keyring;
}

export function assembleNode(self: BootConfig, host: Host): Node {
  keepMetadataFromProxies();
  const config = clientConfig({ region: self.region });
  const architecture = process.arch === 'arm64' ? 'arm64' : 'amd64';
  const volume = new DataVolume(host.mountPoint);
  const clients = new Map<string, S3Client>();
  const s3In = (region: string): S3Client => {
    const client = clients.get(region) ?? new S3Client({ ...config, region, followRegionRedirects: true });
    clients.set(region, client);
    return client;
  };
  const s3 = s3In(self.region);
  const log = new Log(self.name);
  const transferKey = new TransferKey(volume.transferKeyPath);
  const bucket = new Bucket(s3, self.stateBucket);
  const stacks = new Stacks(new CloudFormationClient(config));
  return {
    self,
    architecture,
    clock: SYSTEM_CLOCK,
    log,
    logStreams: new LogStreams(new CloudWatchLogsClient(config)),
    host,
    volume,
    installation: new Installation(volume.releasesDirectory, architecture),
    tls: new TlsStore(volume.tlsDirectory, self, host),
    transferKey,
    access: new KeptAccess(volume, transferKey, log),
    etcd: new ClusterProbe(),
    instance: new ThisInstance(new EC2Client(config)),
    state: new StateStore(bucket),
    stacks,
    waits: {
      machines: new Wait(bucket, STATE_KEYS.machinesWait, stacks),
      gate: new Wait(bucket, STATE_KEYS.gateWait, stacks),
    },
    secrets: new Secrets(new SecretsManagerClient(config)),
    s3,
    bucketAt: ({ bucket, region = self.region }) => new Bucket(s3In(region), bucket),
    backups: new EventEmitter(),
    keyring: createKeyring(config),
  };
}
