import { whyNameTaken, withEarlierIssuers, type Issuer } from '../../../lib/model/certificates/trust';
import { decide } from '../../../lib/model/agent/decide';
import { whyForbidden, type Change } from '../../../lib/model/deploy/change-check';
import type { ClusterRecord, Roll } from '../../../lib/model/state/record';
import type { Spec } from '../../../lib/model/state/spec';
import { observation, present, record, spec } from '../examples';

/** The signer comes first. */
const stage = (names: string) => ({
  settings: { quotaBytes: 2 ** 31, trust: { signer: names[0]!, trusted: [...names].sort() } },
});
const STAGES = ['a', 'ab', 'ba', 'b'];
const rollTo = (names: string): Roll => {
  return {
    attempt: 'attempt',
    to: { version: '3.5.30', ...stage(names) },
    kind: 'settings',
    needs: [],
    prepared: [],
    moved: [],
  };
};

describe('the check', () => {
  const proposal = (names: string) => ({ ...spec(), ...stage(names), members: [] });
  const check = (from: string, to: string, more: Partial<Change> = {}) =>
    whyForbidden({
      stackName: 'Main',
      before: proposal(from),
      after: proposal(to),
      record: record(stage(from)),
      allowDowngrade: false,
      ...more,
    });

  test('allows one stage at a time, either way', () => {
    const allowed = STAGES.map((from) => STAGES.filter((to) => !check(from, to)));
    expect(allowed).toEqual([
      ['a', 'ab'],
      ['a', 'ab', 'ba'],
      ['ab', 'ba', 'b'],
      ['ba', 'b'],
    ]);
  });

  test('names the deploy that was skipped', () => {
    expect(check('a', 'ba')).toMatch(
      /'b' cannot sign.*'a' as certificates.authority and 'b' in certificates.alsoTrust/,
    );
    expect(check('ab', 'b')).toMatch(
      /'a' cannot be dropped.*'b' as certificates.authority and 'a' in certificates.alsoTrust/,
    );
  });

  test('goes by the members, a roll under way and the clients alike', () => {
    expect(check('ab', 'ba', { record: record(stage('a')) })).toMatch(/'b' cannot sign/);
    expect(check('ab', 'a', { record: record({ ...stage('ab'), roll: rollTo('ba') }) })).toMatch(
      /'b' cannot be dropped/,
    );
    expect(check('ab', 'b', { record: record(stage('ba')) })).toMatch(/'a' cannot be dropped/);
  });

  test('can be overruled', () => {
    expect(check('a', 'b', { skipStages: true })).toBeUndefined();
  });
});

describe('the spec', () => {
  const issuer = (name: string, peerCa = name) => ({ name, peerCa }) as Issuer;

  test('keeps a CA for as long as members may trust it', () => {
    const earlier = [issuer('a'), issuer('b'), issuer('c')];
    expect(withEarlierIssuers([issuer('b')], earlier, [undefined, stage('ba')])).toEqual([issuer('b'), issuer('a')]);
  });

  test('takes a new CA under an old name only if members have stopped trusting that', () => {
    const [now, earlier] = [
      [issuer('a'), issuer('b', 'new')],
      [issuer('a'), issuer('b')],
    ];
    expect(whyNameTaken(now, earlier, stage('a'))).toBeUndefined();
    expect(whyNameTaken(now, earlier, stage('ab'))).toMatch(/earlier CA named 'b'/);
  });
});

describe('a member', () => {
  const decideWith = (asked: Partial<Spec>, recorded: Partial<ClusterRecord>, started: string, more = {}) =>
    decide(
      observation({
        spec: present({ ...spec(), ...asked }),
        record: present(record(recorded)),
        note: { started: { version: '3.5.30', acceptsClients: true, ...stage(started) } },
        gateOpen: true,
        ...more,
      }),
    );

  test("is not ready to roll until it has the new CA's leaves, and no other roll waits for a renewal", () => {
    const due = { disk: { certificates: 'due' } };
    const reissuing = { ...stage('ab'), roll: rollTo('ba') };
    expect(decideWith(stage('ba'), reissuing, 'ab', due).kind).toBe('issueCertificates');
    expect(decideWith(stage('ba'), reissuing, 'ab').kind).toBe('prepareRoll');
    expect(decideWith(stage('a'), { ...stage('ab'), roll: rollTo('a') }, 'ab', due).kind).toBe('prepareRoll');
  });

  test('begins no roll that skips a stage', () => {
    expect(decideWith(stage('b'), stage('a'), 'a')).toEqual({
      kind: 'blocked',
      reason: expect.stringContaining("'b' cannot sign"),
    });
  });

  test('that is told to skip stages records the new CA, issues, and restarts, with no answer from etcd', () => {
    const asked = { ...stage('b'), skipsStages: true };
    const cutOff = { local: undefined, members: undefined, gateOpen: false };
    const expired = { ...cutOff, disk: { certificates: 'unusable' } };
    expect(decideWith(asked, { ...stage('a'), roll: rollTo('ac') }, 'a', expired)).toMatchObject({
      record: { ...stage('b'), roll: { to: stage('b') } },
    });
    expect(decideWith(asked, stage('b'), 'a', expired).kind).toBe('issueCertificates');
    expect(decideWith(asked, stage('b'), 'a', cutOff).kind).toBe('stopEtcd');
    expect(decideWith(asked, stage('b'), 'b', cutOff).kind).toBe('wait');
  });
});
