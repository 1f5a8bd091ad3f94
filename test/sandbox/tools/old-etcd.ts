import path from 'node:path';
import { ensureCondaEnvironment } from './conda';
import { type EtcdBuild, inspectBuild } from './etcd-build';

export type OldEtcdVersion = '3.1.12' | '3.2.21' | '3.3.15';

/** An etcd that cdk-etcd inspects but does not run. It is no part of `ensureTools`, so only tests that ask fetch it. */
export async function ensureOldEtcd(version: OldEtcdVersion): Promise<EtcdBuild> {
  const environment = { name: `etcd-${version}`, packages: [`etcd=${version}`], description: `etcd ${version}` };
  return inspectBuild(path.join(await ensureCondaEnvironment(environment), 'bin'));
}
