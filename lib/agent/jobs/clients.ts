import { readAuth } from '../../etcd/auth';
import { changeAuth, takesPassword } from '../../etcd/auth-changes';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { additionsFor, describeChange, isOwn, removalsFor, type AuthChange } from '../../model/clients/auth-plan';
import { ClientSecret, type DeclaredClients } from '../../model/clients/config';
import { userOf } from '../../model/clients/identity';
import type { Node } from '../node';
import { using, type Result, type Terms } from './tools';

/** Looks at etcd's users and roles, and changes them if it may. Only a look that finds nothing to change counts. */
export function setUpClients(node: Node, terms: Terms<'clients'>, signal: AbortSignal): Result<'clients'> {
  const { situation, clients, occasion, mayChange } = terms;
  const history = {
    owner: node.self.stateBucket,
    revoked: situation.spec.revoked,
    hasInherited: Boolean(situation.record.tenure),
  };
  const connection = node.etcd.cluster([node.self.address], { name: 'etcd', patienceMs: 5_000 });
  return using(connection, signal, async (cluster) => {
    const make = async (changes: AuthChange[], passwords?: Map<string, string>): Promise<void> => {
      for (const change of mayChange ? changes : []) {
        await changeAuth(cluster, change, 'user' in change ? passwords?.get(change.user) : undefined);
        node.log.write('info', `clients: ${describeChange(change)}`);
      }
    };
    const state = await readAuth(cluster, isOwn);
    const removals = removalsFor(clients, state, history);
    await make(removals);
    const passwords = await readPasswords(node, clients);
    const known = [...passwords].filter(([user]) => state.enabled && state.users.has(user));
    const additions = [...(await passwordsToSet(cluster, known)), ...additionsFor(clients, state, occasion, history)];
    await make(additions, passwords);
    return removals.length + additions.length === 0;
  });
}

async function readPasswords({ secrets }: Node, { named }: DeclaredClients): Promise<Map<string, string>> {
  const passwords = new Map<string, string>();
  for (const client of named.filter(({ login }) => login === 'password')) {
    const { username, password } = await secrets.read(client.secretArn, ClientSecret);
    if (username !== userOf(client) || !password)
      throw new Error(`the secret of '${client.name}' has no password for it`);
    passwords.set(username, password);
  }
  return passwords;
}

/** Only a login tells whether etcd has a password. */
async function passwordsToSet(cluster: ClusterConnection, passwords: [string, string][]): Promise<AuthChange[]> {
  const changes: AuthChange[] = [];
  for (const [user, password] of passwords) {
    if (!(await takesPassword(cluster, user, password))) changes.push({ kind: 'setPassword', user });
  }
  return changes;
}
