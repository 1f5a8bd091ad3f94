// What a member's stager does from S3 to a data directory. Prints the seconds, since an agent has long since started.
import { readFileSync } from 'node:fs';
import { S3Client } from '@aws-sdk/client-s3';
import { Bucket } from '../../lib/aws/bucket';
import { clientConfig } from '../../lib/aws/client-config';
import { Database } from '../../lib/etcd/database';
import { OfflineTool } from '../../lib/etcd/programs/offline';
import { bumpFor } from '../../lib/model/restore/revision-bump';
import { placeAt } from '../../lib/snapshots/location';
import { saveSnapshotFile, snapshotAt } from '../../lib/snapshots/source';

async function main({ LOCATION = '', KEY = '', FILE = '', DATA = '', ETCDUTL = '' } = process.env): Promise<void> {
  const s3 = new S3Client(clientConfig());
  const beganMs = performance.now();
  const snapshot = await snapshotAt(await placeAt(LOCATION, (name) => new Bucket(s3, name)));
  await saveSnapshotFile(snapshot, [readFileSync(KEY, 'utf8')], FILE, undefined, { isScratch: true });
  const bump = bumpFor(new Database(FILE).lastStoredRevision(), 0);
  await new OfflineTool(ETCDUTL).restore(
    FILE,
    DATA,
    { name: 'a', peerUrl: 'http://localhost:2380', token: 'bench' },
    bump,
  );
  console.log((performance.now() - beganMs) / 1000);
}

void main();
