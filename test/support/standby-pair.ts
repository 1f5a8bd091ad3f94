import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { Duration, type Stack } from 'aws-cdk-lib';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import {
  CertificateAuthority,
  InitialData,
  SnapshotEncryption,
  type EtcdClusterProps,
  type StandbyOptions,
} from '../../lib';
import type { ClusterStatus } from '../../lib/cli/cluster/status-shape';
import { PORTS } from '../../lib/model/layout';
import type { ClusterRig } from './cluster-rig';
import { EtcdData } from './etcd-data';
import { opensslCertificate } from './openssl-ca';
import { createVault, type Vault } from './vault';

export const MAX_DELAY_SECONDS = 2;
const DNS_NAME = 'etcd.example.internal';

/** A cluster's rig, with the bucket in its Region that the other cluster copies its backups to. */
export class Site {
  other!: Site;

  constructor(
    readonly rig: ClusterRig,
    readonly vault: Vault,
    private readonly authorityArn: string,
  ) {}

  /** Both have one CA and one name. */
  static async pair(east: ClusterRig): Promise<[Site, Site]> {
    const { cert, key } = opensslCertificate('corp');
    const siteOf = async (rig: ClusterRig) => {
      const { ARN } = await new SecretsManager(rig.sandbox.clientConfig).createSecret({
        Name: 'ca',
        SecretString: cert + key,
      });
      return new Site(rig, await createVault(rig.sandbox, `vault-${rig.sandbox.region}`), ARN!);
    };
    const [one, other] = [await siteOf(east), await siteOf(await east.inRegion('us-west-2'))];
    [one.other, other.other] = [other, one];
    return [one, other];
  }

  /** With `standby`, it follows the other. */
  props(standby?: StandbyOptions, more: Partial<EtcdClusterProps> = {}) {
    return (stack: Stack): Partial<EtcdClusterProps> => {
      const [own, theirs] = [this.vault.importInto(stack), this.other.vault.importInto(stack)];
      const copy = {
        name: 'other',
        bucket: theirs.bucket,
        prefix: 'etcd',
        encryption: [SnapshotEncryption.kms(theirs.key)],
      };
      const secret = Secret.fromSecretCompleteArn(stack, 'Ca', this.authorityArn);
      return {
        dnsName: DNS_NAME,
        certificates: { authority: CertificateAuthority.fromSecret('corp', secret) },
        snapshots: { changeLog: { maxDelay: Duration.seconds(MAX_DELAY_SECONDS) }, copies: [copy] },
        initialData:
          standby &&
          InitialData.standbyOf(own.bucket, { path: 'etcd', keys: [SnapshotEncryption.kms(own.key)], ...standby }),
        ...more,
      };
    };
  }

  /** The arguments of a planned switchover to this site. */
  get promotion(): string[] {
    const { stackName, sandbox } = this.other.rig;
    return ['promote', this.rig.stackName, '--from', stackName, '--from-region', sandbox.region, '--yes'];
  }

  untilStandby(holds: (status: ClusterStatus) => unknown = () => true): Promise<ClusterStatus> {
    return this.rig.untilStatus(
      'a standby',
      (status) => status.health === 'standby' && status.waitingFor.length === 0 && holds(status),
    );
  }

  /** On the agents' port, a test can read a cluster that is closed to clients. */
  async peek(addresses?: string[]): Promise<EtcdData> {
    const etcd = await this.rig.etcd();
    return new EtcdData(
      ...(addresses ?? etcd.addresses()).map((address) => ({
        target: { url: `https://${address}:${PORTS.agent}`, tls: etcd.pems },
      })),
    );
  }
}
