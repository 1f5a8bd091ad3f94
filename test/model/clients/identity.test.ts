import { clientsAfter, needsAuth, serialOf, whyRevived } from '../../../lib/model/clients/identity';
import { ADMIN, client, declaring } from './examples';

const [a, a2, b] = [client('a'), client('a', { revision: 2 }), client('b')];
const [FORWARD, BACK] = [{ isRollback: false }, { isRollback: true }];
const with_ = (...named: ReturnType<typeof client>[]) => ({ clients: declaring(named) });
const serials = ({ revoked = [] }: ReturnType<typeof clientsAfter>) => revoked.map(({ serial }) => serial);

test('a cluster that says nothing of clients has nothing in its spec', () => {
  expect(clientsAfter({}, {}, FORWARD)).toEqual({});
});

test('a client that leaves is revoked for good, also when it was the last', () => {
  const without = clientsAfter(with_(a), {}, FORWARD);

  expect(without).toMatchObject({ clients: { named: [] }, revoked: [{ serial: serialOf(a), client: a.name }] });
  expect(serials(clientsAfter(clientsAfter(without, with_(b), FORWARD), with_(b), BACK))).toEqual([serialOf(a)]);
});

test('other prefixes are the same credentials, and another secret, revision or login is not', () => {
  const others = [{ secretArn: 'new' }, { revision: 2 }, { login: 'password' as const }];
  expect(serialOf(client('a', { read: ['/more/'], ...ADMIN }))).toBe(serialOf(a));
  expect(new Set([a, ...others.map((more) => client('a', more))].map(serialOf)).size).toBe(4);
});

test('a rollback brings the old credentials back and ends the new, which the same edit may then have again', () => {
  const rolledBack = clientsAfter(clientsAfter(with_(a, b), with_(a2), FORWARD), with_(a, b), BACK);

  expect(serials(rolledBack)).toEqual([serialOf(a2)]);
  expect(whyRevived(rolledBack, with_(a2))).toBeUndefined();
  expect(whyRevived(clientsAfter(rolledBack, with_(a2), FORWARD), with_(a))).toMatch(/'a' has credentialsRevision 1/);
});

test("the shared client's certificate comes back in a rollback alone", () => {
  const off = clientsAfter({}, { clients: declaring([], { shared: 'off' }) }, { ...FORWARD, sharedSerial: '77' });

  expect(serials(off)).toEqual(['77']);
  expect(whyRevived(off, {})).toMatch(/revoked for good/);
  expect(serials(clientsAfter(off, {}, { ...BACK, sharedSerial: '77' }))).toEqual([]);
});

test('a guest is revoked as in its own cluster', () => {
  expect(serials(clientsAfter({ clients: declaring([], { guests: [a] }) }, {}, FORWARD))).toEqual([serialOf(a)]);
});

test.each([
  [declaring([client('a', ADMIN)]), false],
  [declaring([a]), true],
  [declaring([], { guests: [] }), true],
  [declaring([client('a', { ...ADMIN, login: 'password' })]), true],
  [declaring([], { shared: 'off' }), true],
])('auth is needed unless every certificate may do everything (%#)', (clients, expected) => {
  expect(needsAuth(clients)).toBe(expected);
});
