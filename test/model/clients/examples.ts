import type { DeclaredClient, DeclaredClients } from '../../../lib/model/clients/config';

export function client(name: string, more: Partial<DeclaredClient> = {}): DeclaredClient {
  const rights = { rights: 'limited', read: [], readWrite: [`/${name}/`] } satisfies Partial<DeclaredClient>;
  return { name, secretArn: `arn-${name}`, revision: 1, login: 'certificate', ...rights, ...more };
}

export const ADMIN = { rights: 'admin', readWrite: [] } satisfies Partial<DeclaredClient>;

export function declaring(named: DeclaredClient[], more: Partial<DeclaredClients> = {}): DeclaredClients {
  return { named, shared: 'on', ...more };
}
