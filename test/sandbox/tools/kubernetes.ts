import path from 'node:path';
import { ensureCondaEnvironment } from './conda';

/** Only a few scenarios need it, so it is fetched on first use. */
export async function ensureApiServer(): Promise<string> {
  const environment = { name: 'kubernetes-1.34', packages: ['kubernetes-server=1.34'], description: 'kube-apiserver' };
  return path.join(await ensureCondaEnvironment(environment), 'bin/kube-apiserver');
}
