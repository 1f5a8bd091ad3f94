import path from 'node:path';
import { ensureCondaEnvironment } from './conda';

/** Only a few scenarios need these, so they are fetched on first use. */
export async function ensureKubernetes(program: 'kube-apiserver' | 'kube-controller-manager'): Promise<string> {
  const environment = { name: 'kubernetes-1.34', packages: ['kubernetes-server=1.34'], description: program };
  return path.join(await ensureCondaEnvironment(environment), 'bin', program);
}
