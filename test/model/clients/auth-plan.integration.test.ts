// The plan, carried out on a real etcd by the calls that the agent makes.
import { readAuth } from '../../../lib/etcd/auth';
import { changeAuth } from '../../../lib/etcd/auth-changes';
import { ClusterConnection } from '../../../lib/etcd/grpc/cluster-connection';
import {
  additionsFor,
  isOwn,
  removalsFor,
  revokedByOthers,
  type AuthOccasion,
  type ClientHistory,
} from '../../../lib/model/clients/auth-plan';
import type { DeclaredClient, DeclaredClients } from '../../../lib/model/clients/config';
import { serialOf, userOf } from '../../../lib/model/clients/identity';
import { LocalEtcd } from '../../support/local-etcd';
import { ADMIN, client, declaring } from './examples';

let etcd: LocalEtcd;
let cluster: ClusterConnection;
beforeEach(async () => {
  etcd = await LocalEtcd.start({ tls: true });
  cluster = new ClusterConnection([etcd.target], { name: 'etcd' });
});
afterEach(() => (cluster.close(), etcd.stop()));

/** Plans afresh after each call, as an agent does that dies there. */
async function settle(
  clients: DeclaredClients,
  {
    occasion = 'deployed' as AuthOccasion,
    afterEach = async () => {},
    history = { owner: 'own' } as ClientHistory,
  } = {},
) {
  for (let calls = 0; calls < 50; calls++) {
    const state = await readAuth(cluster, isOwn);
    const [change] = [...removalsFor(clients, state, history), ...additionsFor(clients, state, occasion, history)];
    if (!change) return readAuth(cluster);
    await changeAuth(cluster, change);
    await afterEach();
  }
  throw new Error('The plan never ends');
}

async function rightsOf(user: string): Promise<string[]> {
  const { users, roles } = await readAuth(cluster);
  const ofRole = (role: string) =>
    role === 'root' ? 'root' : roles.get(role)!.map(({ access, key, rangeEnd }) => `${access} ${key} ${rangeEnd}`);
  return users.get(user)?.flatMap(ofRole) ?? [];
}

const payments = client('payments', { read: ['/shared/', '/payments/'] });

test('auth goes on last, when the agents, the shared client and the named have their rights', async () => {
  const afterEach = async () => {
    if (!(await readAuth(cluster)).enabled) return;
    expect(await Promise.all(['root', 'client', userOf(payments)].map(rightsOf))).toEqual([
      ['root'],
      ['root'],
      ['readwrite /payments/ /payments0', 'read /shared/ /shared0'],
    ]);
  };

  expect(await settle(declaring([payments]), { afterEach })).toMatchObject({ enabled: true });
});

test('a client never lacks what it has both before and after an edit', async () => {
  await settle(declaring([payments]));
  const afterEach = async () => expect((await rightsOf(userOf(payments))).join()).toMatch(/root|readwrite \/pay/);

  for (const edit of [{ readWrite: ['/pay'] }, ADMIN, {}])
    await settle(declaring([client('payments', edit)]), { afterEach });

  expect(await rightsOf(userOf(payments))).toEqual(['readwrite /payments/ /payments0']);
});

test('what was made by hand stays, a limit on the shared client too, and auth stays on after the last client', async () => {
  for (const command of ['user add root:x', 'user add payments:x', 'user add client --no-password', 'role add mine']) {
    await etcd.etcdctl(...command.split(' '));
  }
  await etcd.etcdctl('auth', 'enable');
  const { users, roles } = await readAuth(cluster);

  await settle(declaring([payments]));

  expect(await settle(declaring([]), { occasion: 'rolled back' })).toMatchObject({ enabled: true, users, roles });
});

test('only the rollback of the deploy that turned auth on turns it off', async () => {
  await settle(declaring([payments]));
  expect(await settle(declaring([]), { occasion: 'rolling back' })).toMatchObject({ enabled: true });
  expect(await settle(declaring([]), { occasion: 'rolled back' })).toMatchObject({ enabled: false });

  await settle(declaring([payments]));
  await settle(declaring([]));
  expect(await settle(declaring([]), { occasion: 'rolled back' })).toMatchObject({ enabled: true });
});

test.each([
  ['everything', [], ['root']],
  ['one role', ['user add client --no-password', 'user grant-role client mine', 'auth enable'], ['read /a /b']],
  ['nothing', ['auth enable'], []],
])('a shared client that had %s is turned off, and a rollback gives it that and no more', async (_, commands, had) => {
  for (const command of ['user add root:x', 'role add mine', 'role grant-permission mine read /a /b', ...commands]) {
    await etcd.etcdctl(...command.split(' '));
  }

  await settle(declaring([], { shared: 'off' }));
  expect(await rightsOf('client')).toEqual([]);
  await settle(declaring([]), { occasion: 'rolling back' });

  expect(await rightsOf('client')).toEqual(had);
});

test('of the guests, only an admin with a certificate has a user', async () => {
  const admin = client('kubernetes', ADMIN);

  const { users, enabled } = await settle(declaring([], { guests: [admin, payments] }));

  expect([enabled, [...users.keys()]]).toEqual([true, [userOf(admin), 'client', 'root']]);
});

describe("a promoted cluster, which has another stack's clients", () => {
  const [orders, reports] = [client('orders'), client('reports')];
  const revoking = (owner: string, ...gone: DeclaredClient[]) => ({
    owner,
    revoked: gone.map((each) => ({ serial: serialOf(each), mayReturn: false })),
  });

  test('leaves those alone, and still removes its own', async () => {
    await settle(declaring([payments]), { history: { owner: 'other' } });
    await settle(declaring([orders, reports]), { history: { owner: 'own', hasInherited: true } });

    const { users } = await settle(declaring([orders]), {
      history: { ...revoking('own', reports), hasInherited: true },
    });

    expect([payments, orders, reports].map((each) => users.has(userOf(each)))).toEqual([true, true, false]);
  });

  describe('under the same name', () => {
    const [theirs, ours] = [client('api', { secretArn: 'east' }), client('api', { secretArn: 'west' })];
    const west = { owner: 'west', hasInherited: true };
    const removed = (mayReturn: boolean) => ({
      ...west,
      revoked: [{ serial: serialOf(ours), client: 'api', mayReturn }],
    });
    const rights = () => Promise.all([theirs, ours].map((each) => rightsOf(userOf(each))));
    const wide = ['readwrite /api/ /api0'];
    beforeEach(async () => {
      await settle(declaring([theirs]), { history: { owner: 'east' } });
      await settle(declaring([ours]), { history: west });
    });

    test('gives them the rights that its own template declares', async () => {
      await settle(declaring([{ ...ours, read: ['/api/'], readWrite: [] }]), { history: west });
      expect(await rights()).toEqual([['read /api/ /api0'], ['read /api/ /api0']]);
    });

    test('shuts them out with its own, and they stay out once the other is the primary again', async () => {
      await settle(declaring([]), { history: removed(false) });
      expect(await rights()).toEqual([[], []]);
      await settle(declaring([theirs]), { history: { owner: 'east', hasInherited: true } });
      expect(await rights()).toEqual([[], []]);
    });

    test('keeps them out when a new client takes the name', async () => {
      await settle(declaring([]), { history: removed(false) });
      await settle(declaring([client('api', { ...ADMIN, secretArn: 'new' })]), { history: removed(false) });
      expect(await rights()).toEqual([[], []]);
    });

    test('does not shut out credentials that the other has issued since', async () => {
      const later = { ...theirs, revision: 2 };
      await settle(declaring([]), { history: removed(false) });
      await settle(declaring([later]), { history: { ...revoking('east', theirs), hasInherited: true } });
      await settle(declaring([]), { history: removed(false) });
      expect(await rightsOf(userOf(later))).toEqual(wide);
    });

    test('lets them in again if that is rolled back', async () => {
      await settle(declaring([]), { history: removed(false) });
      await settle(declaring([ours]), { history: west });
      await settle(declaring([theirs]), { history: { owner: 'east', hasInherited: true } });
      expect(await rights()).toEqual([wide, wide]);
    });

    test('does not shut them out when the deploy that added its own is rolled back', async () => {
      await settle(declaring([]), { history: removed(true) });
      expect(await rights()).toEqual([wide, []]);
    });
  });

  test('learns which of them are revoked, and not of a revocation that was rolled back', async () => {
    await settle(declaring([]), { history: revoking('other', orders, reports) });
    await settle(declaring([reports]), { history: revoking('other', orders) });

    const state = await settle(declaring([]), { history: { ...revoking('own', payments), hasInherited: true } });

    expect(revokedByOthers(state, 'own')).toEqual([serialOf(orders)]);
  });

  test('does not let the shared client back in that the other has shut out', async () => {
    await settle(declaring([payments], { shared: 'off' }), {
      history: { owner: 'other', revoked: [{ serial: 'abc', mayReturn: false }] },
    });

    await settle(declaring([orders]), { history: { owner: 'own', hasInherited: true } });

    expect(await rightsOf('client')).toEqual([]);
  });
});
