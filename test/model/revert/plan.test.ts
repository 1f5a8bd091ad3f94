import { keyOf, type Selection } from '../../../lib/model/history/selection';
import { cautionsOf, keysToCheck, whyNotNow, whyWrongMoment } from '../../../lib/model/revert/cautions';
import { pastKeyOf, presentKeyOf } from '../../../lib/model/revert/keys';
import { planRevert } from '../../../lib/model/revert/plan';
import type { RevertTerms } from '../../../lib/model/revert/terms';
import { protobufObject, type Metadata } from '../../support/kubernetes-values';

type Keys = Record<string, string | Buffer | [value: string, lease: string]>;

const registry = '/registry/';
const SHOP = { namespaces: ['shop'] };
const ALL = { prefixes: ['/'] };

/** Keys are created in the order in which they are given. */
function termsOf(
  chosen: Partial<Selection>,
  then: Keys,
  now: Keys = {},
  overwrite = false,
  upTo?: RevertTerms['upTo'],
): RevertTerms {
  const stored = (keys: Keys) =>
    Object.entries(keys).map(([name, held], index) => {
      const [value, lease = '0'] = Array.isArray(held) ? held : [held];
      const key = keyOf(name.startsWith('/') ? name : registry + name);
      return { key, value: Buffer.from(value), lease, createRevision: String(index + 1), modRevision: '77' };
    });
  const byName = <T extends { name: string }>(keys: T[]) => new Map(keys.map((key) => [key.name, key]));
  return {
    selection: { keys: [], prefixes: [], namespaces: [], registry, ...chosen },
    past: byName(stored(then).map((kv) => pastKeyOf(registry, kv))),
    present: byName(stored(now).map((kv) => presentKeyOf(registry, kv))),
    liveLeases: new Set(['1']),
    overwrite,
    upTo,
  };
}

function planOf(...given: Parameters<typeof termsOf>) {
  const { writes, skipped } = planRevert(termsOf(...given));
  const short = (name: string) => name.replace(registry, '');
  return [
    ...writes.map(({ wave, action, name }) => `${wave} ${action} ${short(name)}`),
    ...skipped.map(({ reason, name }) => `skip ${short(name)}: ${reason}`),
  ];
}

const object = (kind: string, uid: string, more: Partial<Metadata> = {}, spec?: [number, string][]) =>
  protobufObject(kind, { name: uid, namespace: 'shop', uid, ...more }, spec);
const namespace = (more: Partial<Metadata> = {}) => ({ 'namespaces/shop': object('Namespace', 'shop', more) });
const FAMILY = {
  'pods/shop/p': object('Pod', 'p', { owners: ['r'] }),
  'replicasets/shop/r': object('ReplicaSet', 'r', { owners: ['d'] }),
  'secrets/shop/s': object('Secret', 's'),
  'deployments/shop/d': object('Deployment', 'd'),
};

describe('plain keys', () => {
  const then: Keys = {
    '/same': 'a',
    '/missing': 'a',
    '/changed': 'a',
    '/leased': ['a', '1'],
    '/expired': ['a', '2'],
    '/relet': 'a',
  };
  const now: Keys = { '/same': 'a', '/changed': 'b', '/new': 'b', '/relet': ['a', '1'] };

  test('by default only what is missing is put back', () => {
    expect(planOf(ALL, then, now)).toEqual([
      ...['0 create /missing', '0 create /leased'],
      ...['skip /changed: changed', 'skip /expired: lease', 'skip /relet: changed', 'skip /new: created'],
    ]);
  });

  test('with overwrite the rest is changed and deleted, each guarded by the revision that was seen', () => {
    expect(planOf(ALL, then, now, true)).toEqual([
      '0 create /missing',
      '0 change /changed',
      '0 create /leased',
      '0 change /relet',
      '0 delete /new',
      'skip /expired: lease',
    ]);
    expect(planRevert(termsOf(ALL, then, now, true)).writes.map(({ modRevision }) => modRevision)).toEqual([
      0, 77, 0, 77, 77,
    ]);
  });

  test('no write after the revision given is undone, a deletion included', () => {
    const planUpTo = (revision: number, ...names: string[]) =>
      planOf(ALL, { '/gone': 'a', '/changed': 'a' }, { '/changed': 'b', '/new': 'b' }, true, {
        revision,
        names: new Set(names),
      });

    expect(planUpTo(76, '/gone')).toEqual(['skip /gone: later', 'skip /changed: later', 'skip /new: later']);
    expect(planUpTo(77)).toEqual(['0 create /gone', '0 change /changed', '0 delete /new']);
  });

  test('a key that was only asked about is never deleted', () => {
    expect(planOf(SHOP, namespace(), { ...namespace(), 'persistentvolumes/v': '' }, true)).toEqual([]);
  });
});

describe("Kubernetes's objects", () => {
  test("owners come first, an owned object's own after a pause, and the namespace last", () => {
    expect(planOf(SHOP, { ...namespace(), ...FAMILY })).toEqual([
      ...['0 create secrets/shop/s', '0 create deployments/shop/d', '0 create replicasets/shop/r'],
      ...['1 create pods/shop/p', '2 create namespaces/shop'],
    ]);
  });

  test('each is guarded by its namespace, and names the owners without which it is pointless', () => {
    const { writes } = planRevert(termsOf(SHOP, { ...namespace(), ...FAMILY }));

    expect(writes.at(-2)).toMatchObject({
      owners: ['/registry/replicasets/shop/r'],
      namespace: { name: '/registry/namespaces/shop', modRevision: 0 },
    });
    expect(writes.at(-1)?.namespace).toBeUndefined();
  });

  test('what belonged to an owner that has been made anew stays out, and with the same owner it comes back', () => {
    const withOwner = (uid: string) => planOf(SHOP, FAMILY, { 'deployments/shop/d': object('Deployment', uid) });

    expect(withOwner('anew')).toEqual([
      '0 create secrets/shop/s',
      'skip deployments/shop/d: changed',
      'skip pods/shop/p: owner',
      'skip replicasets/shop/r: owner',
    ]);
    expect(withOwner('d')).toEqual(['0 create replicasets/shop/r', '0 create secrets/shop/s', '1 create pods/shop/p']);
  });

  test('an encrypted one follows all that may own it, and precedes what it may own', () => {
    const then = {
      'x.io/things/shop/t': object('Thing', 't', { owners: ['unseen'] }),
      'secrets/shop/e': 'k8s:enc:aescbc:v1:key:',
      ...FAMILY,
    };

    expect(planOf(SHOP, then).slice(-3)).toEqual([
      '1 create pods/shop/p',
      '2 create secrets/shop/e',
      '3 create x.io/things/shop/t',
    ]);
  });

  test('two that own each other both come back', () => {
    expect(
      planOf(SHOP, {
        'pods/shop/a': object('Pod', 'a', { owners: ['b'] }),
        'pods/shop/b': object('Pod', 'b', { owners: ['a'] }),
      }),
    ).toEqual([expect.stringContaining('create'), expect.stringContaining('create')]);
  });

  test('a Deployment is changed back before its newer ReplicaSet is deleted', () => {
    const now = {
      'deployments/shop/d': object('Deployment', 'd', {}, [[9, 'v2']]),
      'replicasets/shop/v2': object('ReplicaSet', 'v2', { owners: ['d'] }),
    };

    expect(planOf(SHOP, { 'deployments/shop/d': FAMILY['deployments/shop/d'] }, now, true)).toEqual([
      '0 change deployments/shop/d',
      '1 delete replicasets/shop/v2',
    ]);
  });

  test('no claim, namespace or object with a finalizer is deleted, or replaced by another', () => {
    const then = { 'persistentvolumeclaims/shop/c': object('PersistentVolumeClaim', 'old') };
    const now = {
      'persistentvolumeclaims/shop/c': object('PersistentVolumeClaim', 'live'),
      'services/specs/shop/door': object('Service', 'door', { finalizer: 'load-balancer-cleanup' }),
      ...namespace(),
    };

    expect(planOf(SHOP, then, now, true)).toEqual(Object.keys(now).map((name) => `skip ${name}: protected`));
  });

  test('however it is chosen, nothing is put back that Kubernetes would delete again', () => {
    const dying = { deletedAtSeconds: 1 };

    expect(planOf(ALL, { 'pods/shop/p': object('Pod', 'p', dying) })).toEqual(['skip pods/shop/p: terminating']);
    expect(planOf(ALL, namespace(dying), namespace(), true)).toEqual(['skip namespaces/shop: terminating']);
    expect(planOf({ prefixes: ['/registry/secrets/'] }, { 'secrets/shop/s': '' }, namespace(dying))).toEqual([
      'skip secrets/shop/s: emptying',
    ]);
  });

  test('what the namespace itself owns follows it, and is not held to its absence', () => {
    const { writes } = planRevert(
      termsOf(SHOP, { ...namespace(), 'secrets/shop/s': object('Secret', 's', { owners: ['shop'] }) }),
    );

    expect(writes.map(({ name, namespace }) => [name, namespace])).toEqual([
      ['/registry/namespaces/shop', undefined],
      ['/registry/secrets/shop/s', undefined],
    ]);
  });
});

describe('refusals', () => {
  test('a moment at which the keys were not there, unless they are to be deleted', () => {
    expect(whyWrongMoment(termsOf(SHOP, FAMILY))).toContain('no namespace shop under /registry/');
    expect(whyWrongMoment(termsOf({ keys: ['/a', '/b'] }, { '/a': '' }))).toContain('no key /b');
    expect(whyWrongMoment(termsOf({ prefixes: ['/a', '/b'] }, { '/a1': '' }))).toContain('no key under /b');
    expect(whyWrongMoment(termsOf(SHOP, {}, {}, true))).toBeUndefined();
  });

  test('a moment at which the namespace was being deleted, with one before it', () => {
    const terms = termsOf(SHOP, namespace({ deletedAtSeconds: 1_800_000_000 }), {}, true);

    expect(whyWrongMoment(terms)).toContain('such as --at 2027-01-15T07:59:59.000Z');
  });

  test('a namespace that is terminating, or may be', () => {
    expect(whyNotNow(termsOf(SHOP, namespace(), namespace({ deletedAtSeconds: 1 })))).toContain('still terminating');
    expect(whyNotNow(termsOf(SHOP, { 'namespaces/shop': 'k8s:enc:1' }, { 'namespaces/shop': 'k8s:enc:2' }))).toContain(
      'may be terminating',
    );
    expect(whyNotNow(termsOf(SHOP, namespace(), namespace({ uid: 'anew' })))).toBeUndefined();
  });
});

test('it names what etcd cannot bring back', () => {
  const then = {
    'persistentvolumeclaims/shop/kept': object('PersistentVolumeClaim', 'kept', {}, [[3, 'v1']]),
    'persistentvolumeclaims/shop/lost': object('PersistentVolumeClaim', 'lost', {}, [[3, 'v2']]),
    'services/specs/shop/door': object('Service', 'door', {}, [[4, 'LoadBalancer']]),
    'x.io/things/shop/t': JSON.stringify({
      apiVersion: 'x.io/v1',
      kind: 'Thing',
      metadata: { ownerReferences: [{ kind: 'Boss', name: '\x1b', uid: 'b' }] },
    }),
  };
  const terms = termsOf(SHOP, { ...then, ...namespace() }, { 'persistentvolumes/v1': '' });

  expect(keysToCheck(terms.selection, terms.past.values())).toHaveLength(4);
  expect(cautionsOf(terms, planRevert(terms))).toEqual([
    'The volume v2 of claim shop/lost has been deleted. etcd cannot bring its data back.',
    expect.stringContaining('shop/door gets a new load balancer'),
    expect.stringContaining('its old cluster IP'),
    expect.stringContaining('--key /registry/apiextensions.k8s.io/customresourcedefinitions/things.x.io'),
    expect.stringContaining('Boss \\x1b is not among these keys'),
  ]);
});
