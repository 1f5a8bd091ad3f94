import { decide } from '../../../lib/model/agent/decide';
import { situationOf } from '../../../lib/model/agent/decide/situation';
import { whyNotIssuable, whyNotRevocable } from '../../../lib/model/clients/pair';
import { problemsOf } from '../../../lib/model/monitoring/figures';
import { whyNotToFollow } from '../../../lib/model/standby/base';
import { takesSameClients } from '../../../lib/model/standby/switchover';
import { ADMIN, client } from '../clients/examples';
import { observation, present, record, reports, spec, status } from '../examples';
import { taken } from '../history/examples';

const generation = { ...record().generation!, phase: 'forming', startsFrom: 'standby' } as const;
const standby = record({ generation: { ...generation, followers: ['vol-0'] } });
const trusting = (signer: string, ...others: string[]) => ({
  ...spec(),
  settings: { ...spec().settings, trust: { signer, trusted: [signer, ...others] } },
  issuers: ['old', 'new'].map((name) => ({
    ...{ name, peerSecretArn: '', clientSecretArn: '', peerCa: '', clientChain: '' },
    admitted: `-----BEGIN CERTIFICATE-----\n${name}\n-----END CERTIFICATE-----\n`,
  })),
});

describe("a standby that may have its primary's CA", () => {
  const view = (hasAuth?: boolean, tenure?: number) => ({
    members: spec().members,
    record: { ...standby, tenure },
    reports: reports(status(0, { standby: { token: 'token', hasAuth } })),
  });
  const [shared, revoked] = [trusting('old'), [{ serial: 'abc' }]];

  test('issues a limited certificate only once the primary has auth on', () => {
    expect(whyNotIssuable(view(false), shared, client('a'))).toMatch(/every right there/);
    expect(whyNotIssuable(view(undefined), shared, client('a'))).toMatch(/every right there/);
    expect(whyNotIssuable(view(true), shared, client('a'))).toBeUndefined();
    expect(whyNotIssuable(view(false), shared, client('a', ADMIN))).toBeUndefined();
    expect(whyNotIssuable(view(false), spec(), client('a'))).toBeUndefined();
  });

  test('revokes only what the primary does not accept', () => {
    expect(whyNotRevocable(view(false), shared, revoked)).toMatch(/cannot revoke/);
    expect(whyNotRevocable(view(true, 0), shared, revoked)).toMatch(/cannot revoke/);
    expect(whyNotRevocable(view(true), shared, revoked)).toBeUndefined();
    expect(whyNotRevocable(view(false), { ...shared, revoked }, revoked)).toBeUndefined();
  });
});

test('two sides suit the same clients while they are at most one stage of a rotation apart', () => {
  const stages = [trusting('old'), trusting('old', 'new'), trusting('new', 'old'), trusting('new')];
  expect(stages.map((each) => takesSameClients(stages[0]!, each))).toEqual([true, true, false, false]);
  expect(stages.map((each) => takesSameClients(stages[3]!, each))).toEqual([false, false, true, true]);
});

test('a standby whose template has lost standbyOf needs attention', () => {
  expect(problemsOf(status(0), situationOf(observation({ record: present(standby) })))).toEqual([
    expect.stringContaining('standbyOf has left'),
  ]);
});

test("a primary that has stepped down follows its successor's backups, and no earlier stack's", () => {
  const { manifest } = taken(10, { owner: 'earlier' });
  const successor = { owner: 'main', tenure: 2 };
  expect(whyNotToFollow(manifest, 'self', { ...successor, isSuccessor: true })).toMatch(/new prefix/);
  expect(whyNotToFollow(manifest, 'self', successor)).toBeUndefined();
});

test('the first member to let clients in restarts only once another does', () => {
  const opened = record({ generation: { ...record().generation!, cutover: { id: 'r1', revision: 5 } } });
  const started = { version: '3.5.30', settings: spec().settings, acceptsClients: false };
  const stepIf = (othersTakeClients?: boolean) =>
    decide(observation({ record: present(opened), note: { started }, machinesSettled: true, othersTakeClients }));

  expect(stepIf(undefined)).toEqual({ kind: 'wait', reason: 'the others to take clients' });
  expect(stepIf(true)).toMatchObject({ record: { claim: { purpose: 'restart' } } });
});
