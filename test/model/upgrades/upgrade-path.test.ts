import fc from 'fast-check';
import {
  canBumpRevision,
  planUpgrade,
  refusesDowngrade,
  restoreToolFor,
} from '../../../lib/model/upgrades/upgrade-path';
import type { UpgradeOptions, UpgradePlan, UpgradeRefusal } from '../../../lib/model/upgrades/upgrade-path';
import { minorOf, patchOf } from '../../../lib/model/upgrades/version';

const available = ['3.4.24', '3.5.21', '3.5.32', '3.5.33', '3.6.5', '3.6.14', '3.7.1'];

function plan(from: string, to: string, options: UpgradeOptions = {}): UpgradePlan {
  const result = planUpgrade(from, to, { available, ...options });
  if (!result.ok) throw new Error(result.reason);
  return result;
}

function path(from: string, to: string, options?: UpgradeOptions): string {
  return plan(from, to, options)
    .hops.map(({ version }) => version)
    .join(' ');
}

test.each([
  ['3.5.21', '3.5.21', ''],
  ['3.5.21', '3.5.30', '3.5.30'],
  ['3.5.30', '3.5.6', '3.5.6'],
  ['3.4.23', '3.5.6', '3.5.6'],
  ['3.5.31', '3.6.6', '3.5.33 3.6.6'],
  ['3.5.32', '3.6.6', '3.6.6'],
  ['3.6.3', '3.6.3', ''],
  ['3.6.3', '3.7.0', '3.6.14 3.7.0'],
  ['3.6.10', '3.7.0', '3.6.14 3.7.0'],
  ['3.6.11', '3.7.0', '3.7.0'],
  ['3.4.3', '3.5.21', '3.4.24 3.5.21'],
  ['3.5.1', '3.6.14', '3.5.33 3.6.14'],
  ['3.0.17', '3.5.21', '3.1.20 3.2.32 3.3.27 3.4.24 3.5.21'],
  ['3.7.1', '3.6.14', '3.6.14'],
  ['3.7.1', '3.6.6', '3.6.14 3.6.6'],
  ['3.7.1', '3.5.32', '3.6.14 3.5.32'],
])('%s to %s goes by [%s]', (from, to, expected) => {
  expect(path(from, to, { allowDowngrade: true })).toBe(expected);
});

test('each hop says what it needs', () => {
  expect(plan('3.4.23', '3.7.1').hops).toEqual([
    { version: '3.5.33', kind: 'minor', needs: ['auth-off'] },
    { version: '3.6.14', kind: 'minor', needs: ['no-v2-keys', 'raft-snapshot'] },
    { version: '3.7.1', kind: 'minor', needs: ['raft-snapshot'] },
  ]);
  expect(plan('3.6.14', '3.5.21', { allowDowngrade: true }).hops).toEqual([
    { version: '3.5.33', kind: 'downgrade', needs: ['downgrade-api'] },
    { version: '3.5.21', kind: 'patch', needs: [] },
  ]);
});

test('the point of no return is the first change of minor', () => {
  expect(plan('3.5.21', '3.7.1').pointOfNoReturn).toBe('3.6.14');
  expect(plan('3.5.21', '3.5.33')).not.toHaveProperty('pointOfNoReturn');
});

test("the user's releases win where they qualify", () => {
  expect(path('3.4.23', '3.7.1', { preferred: ['3.5.32', '3.6.10'] })).toBe('3.5.32 3.6.14 3.7.1');
  expect(path('3.4.23', '3.6.6', { available: [], preferred: ['3.5.40'] })).toBe('3.5.40 3.6.6');
});

test('the built-in releases reach from the oldest minor to the newest', () => {
  expect(plan('3.1.12', '3.7.1', { available: undefined }).hops).toHaveLength(6);
});

test.each(['v3.5.9', ' V3.5.9\r\n', '\uFEFF3.5.9', '3.5.9-0', 'etcd Version: 3.5.9', 'example.com/etcd:3.5.9-0'])(
  '%j is 3.5.9',
  (text) => expect(plan(text, '3.6.14')).toEqual(plan('3.5.9', '3.6.14')),
);

test.each<[string, string, UpgradeOptions, UpgradeRefusal['code'], RegExp]>([
  ['3.5', '3.6.14', {}, 'bad-version', /'3\.5'.*all three numbers/],
  ['3.5.21', '3.6', {}, 'bad-version', /'3\.6'.*all three numbers/],
  ['3.5.21', '3.6.0-rc.1', {}, 'bad-version', /all three numbers/],
  ['3.4.23', '3.5.1', {}, 'bad-version', /diverge.*3\.5\.6/],
  ['3.5.33', '3.6.5', {}, 'bad-version', /known bugs.*3\.6\.6/],
  ['3.6.3', '3.6.4', {}, 'bad-version', /known bugs.*3\.6\.6/],
  ['2.3.7', '3.5.21', {}, 'bad-version', /from 3\.0/],
  ['3.8.0', '3.7.1', {}, 'bad-version', /to 3\.7/],
  ['3.5.21', '3.6.14', { available: ['3.5.31'] }, 'missing-release', /3\.5\.32 or a later 3\.5/],
  ['3.4.23', '3.6.14', { authEnabled: true }, 'auth-enabled', /auth disable/],
  ['3.6.14', '3.5.33', {}, 'downgrade-not-allowed', /allowDowngrade/],
  ['3.5.33', '3.4.24', {}, 'downgrade-impossible', /restore a snapshot/],
  ['3.6.14', '3.4.24', { allowDowngrade: true }, 'downgrade-impossible', /restore a snapshot/],
])('%s to %s with %j is refused: %s', (from, to, options, code, text) => {
  const refusal = planUpgrade(from, to, options) as UpgradeRefusal;
  expect(refusal).toMatchObject({ ok: false, code });
  expect(`${refusal.reason} ${refusal.fix}`).toMatch(text);
  expect(refusesDowngrade(refusal)).toBe(code.startsWith('downgrade'));
});

test('auth is no obstacle away from the hop to 3.5', () => {
  expect(path('3.4.23', '3.4.24', { authEnabled: true })).toBe('3.4.24');
  expect(path('3.5.33', '3.6.14', { authEnabled: true })).toBe('3.6.14');
});

test('a user on a release that cdk-etcd does not run is told so', () => {
  expect(plan('3.2.24', '3.5.21').warnings).toEqual([expect.stringMatching(/not run 3\.2\.24.*up to 3\.4\.24/)]);
  expect(plan('3.5.1', '3.5.21').warnings[1]).toMatch(/diverge.*doctor/);
  expect(plan('3.5.6', '3.5.21').warnings).toEqual([]);
});

test('no plan skips a minor or mixes unsafe patches, and planning again midway gives the rest of it', () => {
  const release = fc
    .tuple(fc.integer({ min: 5, max: 7 }), fc.integer({ min: 6, max: 40 }))
    .map(([minor, patch]) => `3.${minor}.${patch}`);
  const check = (from: string, to: string, preferred: string[]) => {
    const options = { preferred, allowDowngrade: true };
    const { hops } = plan(from, to, options);
    let previous = from;
    hops.forEach(({ version }, index) => {
      const distance = Math.abs(minorOf(version) - minorOf(previous));
      const lower = minorOf(version) < minorOf(previous) ? version : previous;
      expect(distance).toBeLessThanOrEqual(1);
      if (distance === 1) expect(patchOf(lower)).toBeGreaterThanOrEqual(minorOf(lower) === 5 ? 32 : 11);
      expect(plan(version, to, options).hops).toEqual(hops.slice(index + 1));
      previous = version;
    });
    expect(previous).toBe(to);
  };
  fc.assert(fc.property(release, release, fc.array(release), check), { seed: 1, numRuns: 200 });
});

test('the releases that can bump a revision', () => {
  const versions = ['3.3.27', '3.4.26', '3.4.27', '3.5.9', '3.5.10', '3.6.0'];
  expect(versions.filter(canBumpRevision)).toEqual(['3.4.27', '3.5.10', '3.6.0']);
});

test.each([
  ['3.5.10', [], '3.5.10'],
  ['3.5.9', available, '3.5.33'],
  ['3.5.9', ['3.6.14'], '3.6.14'],
  ['3.4.23', available, '3.5.33'],
  ['3.4.23', ['3.4.45', '3.5.33'], '3.4.45'],
  ['3.2.21', available, '3.5.33'],
  ['3.4.23', ['3.5.9', '3.6.14'], undefined],
])('a restore for %s, given %j, uses the tool of %s', (running, releases, expected) => {
  expect(restoreToolFor(running, { available: releases })).toBe(expected);
});
