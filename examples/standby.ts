// A primary in one Region, and its standby in another. Each follows a copy of the other's backups that lies in its own Region.
import { App, RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as s3 from 'aws-cdk-lib/aws-s3';
import * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import { CertificateAuthority, EtcdCluster, EtcdVersion, InitialData, SnapshotEncryption } from 'cdk-etcd';

// Deploy the two vaults, East and West, in that order. Then set this, and deploy East again, so that it can be West's standby.
const EAST_HAS_A_STANDBY = false;

export const app = new App();
const account = process.env.CDK_DEFAULT_ACCOUNT;
const [EAST, WEST] = ['us-east-1', 'us-west-2'];
const vaultName = (region: string): string => `etcd-vault-${account}-${region}`;

/** It is apart from the cluster, since the other Region's writes to it. */
function addVault(id: string, region: string): void {
  const bucket = new s3.Bucket(new Stack(app, id, { env: { account, region } }), 'Vault', {
    bucketName: vaultName(region),
    enforceSSL: true,
    blockPublicAccess: s3.BlockPublicAccess.BLOCK_ALL,
    removalPolicy: RemovalPolicy.RETAIN,
  });
  Validations.of(bucket).acknowledge({ id: 'AwsSolutions-S1', reason: 'Access logs are left to your own app.' });
}

function addCluster(id: string, region: string, otherRegion: string, standsBy: boolean): void {
  const stack = new Stack(app, id, { env: { account, region } });
  const vaultIn = (where: string): s3.IBucket =>
    s3.Bucket.fromBucketAttributes(stack, `Vault-${where}`, { bucketName: vaultName(where), region: where });
  // Make these secrets yourself, the same in both Regions: your CA with its key, and the output of age-keygen.
  const secretIn = (where: string, name: string): secretsmanager.ISecret =>
    secretsmanager.Secret.fromSecretPartialArn(
      stack,
      `${name}-${where}`,
      `arn:aws:secretsmanager:${where}:${account}:secret:${name}`,
    );
  const keyIn = (where: string): SnapshotEncryption => SnapshotEncryption.secret(secretIn(where, 'etcd/backups'));

  new EtcdCluster(stack, 'Etcd', {
    vpc: new ec2.Vpc(stack, 'Vpc', { flowLogs: { All: {} } }),
    version: EtcdVersion.V3_6_14,
    // With one name and one CA, a client needs no change to use either.
    dnsName: 'etcd.example.internal',
    certificates: { authority: CertificateAuthority.fromSecret('corp', secretIn(region, 'etcd/ca')) },
    snapshots: {
      // A stack that is created anew needs another prefix, here and in the other side's standbyOf.
      copies: [{ name: 'other', bucket: vaultIn(otherRegion), prefix: 'etcd', encryption: [keyIn(otherRegion)] }],
    },
    initialData: standsBy ? InitialData.standbyOf(vaultIn(region), { path: 'etcd', keys: [keyIn(region)] }) : undefined,
  });
}

addVault('EastVault', EAST);
addVault('WestVault', WEST);
addCluster('East', EAST, WEST, EAST_HAS_A_STANDBY);
addCluster('West', WEST, EAST, true);
