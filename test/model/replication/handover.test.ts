import { decide } from '../../../lib/model/agent/decide';
import { fenceToLift } from '../../../lib/model/agent/decide/handover';
import { situationOf } from '../../../lib/model/agent/decide/situation';
import { outlast, whyNoFence } from '../../../lib/model/replication/handover';
import type { ClusterRecord, Generation, RecordedFence } from '../../../lib/model/state/record';
import { observation, present, record, spec } from '../examples';

type Changes = NonNullable<Parameters<typeof observation>[0]>;

const envelope = { format: 1, id: 'r1', generation: 1, lifeSeconds: 9 };
const cutover = (confirmed: boolean) =>
  present({ ...envelope, kind: 'cutover', timeoutSeconds: 9, confirmed } as const);
const undo = present({ ...envelope, kind: 'undoCutover', volumeId: 'vol-0' } as const);
const withSource = present({ ...spec(), sourceCluster: { endpoints: ['old:2379'] } });
const fence = { id: 'r1', on: 'source' } as const;
const givenUp = { ...fence, isGivenUp: true };
const IDLE = { kind: 'idle' };

function recordOf(generation: Partial<Generation>, change: Partial<ClusterRecord>) {
  return present(record({ generation: { ...record().generation!, startsFrom: 'cluster', ...generation }, ...change }));
}

function copying(recorded: Partial<ClusterRecord>, change: Changes = {}, proof?: object) {
  const started = { ...observation().disk!.note.started, acceptsClients: false, isCopy: true, takesReplay: true };
  const copy = { token: 'token', hasCaughtUp: true, cutover: proof && { id: 'r1', phase: 'working', ...proof } };
  const seen = { spec: withSource, record: recordOf({ phase: 'forming' }, recorded), note: { started }, copy };
  return decide(observation({ ...seen, ...change, note: { started, ...change.note } }));
}

function cutOver(change: Changes, ending: object = { isFenced: true }) {
  const generation = { cutover: { id: 'r0', revision: 42, ...ending } };
  return decide(observation({ spec: withSource, record: recordOf(generation, {}), ...change }));
}

describe("a source's fence", () => {
  test('is recorded once the proof wants it, the command has confirmed it, and the last is lifted', () => {
    const wanted = { wantsFence: true };
    expect(copying({}, { request: cutover(true) }, {})).toEqual(IDLE);
    expect(copying({}, { request: cutover(false) }, wanted)).toEqual(IDLE);
    expect(copying({ fence: { ...givenUp, id: 'r0' } }, { request: cutover(true) }, wanted)).toEqual(IDLE);
    expect(copying({}, { request: cutover(true) }, wanted)).toMatchObject({ record: { fence } });
  });

  test('passes from the record to the cutover in one write', () => {
    expect(copying({ fence }, { request: cutover(true) }, { revision: 42 })).toMatchObject({
      record: { fence: undefined, generation: { phase: 'live', cutover: { id: 'r1', revision: 42, isFenced: true } } },
    });
  });

  test('is given up when its request has failed or is gone, and not when that cannot be read', () => {
    const failed = { request: cutover(true), note: { answer: { id: 'r1', failure: 'It differs.' } } };
    expect(copying({ fence }, failed)).toMatchObject({
      record: { fence: givenUp, abandoned: { reason: 'It differs.' } },
    });
    expect(copying({ fence })).toMatchObject({ record: { fence: givenUp, abandoned: { id: 'r1' } } });
    expect(copying({ fence }, { request: cutover(true) })).toEqual(IDLE);
    expect(copying({ fence }, { request: { state: 'unknown', reason: 'S3 is down' } })).toEqual(IDLE);
  });

  test('that is given up carries no cutover, and leaves the record only once it is lifted', () => {
    const recorded = { fence: givenUp, abandoned: { id: 'r1', reason: '' } };
    expect(copying(recorded, { request: cutover(true) }, { revision: 42 })).toEqual(IDLE);
    expect(copying(recorded, { handover: { liftedId: 'r0' } })).toEqual(IDLE);
    expect(copying(recorded, { handover: { liftedId: 'r1' } })).toMatchObject({ record: { fence: undefined } });
  });

  test('is lifted again by an agent that raised it late, and never after its cutover', () => {
    const toLift = (current: ClusterRecord, raised?: RecordedFence) =>
      fenceToLift(situationOf(observation({ record: present(current) }))!, raised);
    expect(toLift(record({ fence }), fence)).toBeUndefined();
    expect(toLift(record(), fence)).toBeUndefined();
    expect(toLift(record({ fence: givenUp }))).toEqual(givenUp);
    const abandoned = { abandoned: { id: 'r1', reason: '' } };
    expect(toLift(recordOf({ phase: 'forming' }, abandoned).value, fence)).toEqual(fence);
    expect(toLift(record(abandoned), fence)).toBeUndefined();
  });

  test.each([
    ['3.2.32', false, true, /cannot be fenced/],
    ['3.3.0', false, false, /^$/],
    ['3.5.30', true, false, /change users and roles/],
    ['3.5.30', true, true, /^$/],
    ['3.6.6', true, false, /^$/],
  ])('on %s, with auth %s and trusted clients %s', (version, hasAuth, clientsAreTrusted, refusal) => {
    expect(whyNoFence({ version, hasAuth }, { clientsAreTrusted }) ?? '').toMatch(refusal);
  });
});

describe('after a cutover', () => {
  const proof = (news: object) => ({ request: undo, handover: { undo: { id: 'r1', phase: 'working', ...news } } });

  test("an undo fences the copy, then ends its generation and gives up the source's fence in one write", () => {
    expect(cutOver(proof({}))).toEqual(IDLE);
    expect(cutOver(proof({ wantsFence: true }))).toMatchObject({ record: { fence: { id: 'r1', on: 'copy' } } });
    expect(cutOver(proof({ revision: 42 }))).toMatchObject({
      record: {
        generation: { number: 2, phase: 'forming', startsFrom: 'cluster' },
        retiredTokens: ['token'],
        fence: { id: 'r0', on: 'source', isGivenUp: true },
      },
    });
  });

  test('an undo is refused if there was no fence, or the source has left the template', () => {
    const refused = (text: string) => ({ kind: 'answer', answer: { failure: expect.stringContaining(text) } });
    expect(cutOver(proof({ revision: 42 }), {})).toMatchObject(refused('did not fence'));
    expect(cutOver({ ...proof({ revision: 42 }), spec: present(spec()) })).toMatchObject(refused('left the template'));
  });

  test('a write to the source is recorded once, and only for that cutover', () => {
    const seen = (cutoverId: string) => ({ handover: { stranded: { cutoverId, revision: 43 } } });
    expect(cutOver(seen('r0'))).toMatchObject({ record: { generation: { cutover: { strandedFrom: 43 } } } });
    expect(cutOver(seen('r0'), { strandedFrom: 43 })).toEqual(IDLE);
    expect(cutOver(seen('earlier'))).toEqual(IDLE);
  });

  test.each([3, 5, 15, 60, 3600])('a lease of %i s outlasts its twin on the source, by less than its length', (ttl) => {
    for (const renewals of [0, 1, 2, 7]) {
      const lastRenewal = (renewals * ttl) / 3;
      const left = (endsAt: number, now: number) => ({
        grantedSeconds: ttl,
        secondsLeft: Math.max(0, Math.floor(endsAt - now)),
        hasRunOut: endsAt - now <= -1,
      });
      let endsAt = 0.75 * ttl;
      for (let now = 0; now < endsAt;) {
        const theirs = Math.min(lastRenewal, now - (now % (ttl / 3))) + ttl;
        const verdict = outlast(left(endsAt, now), left(theirs, now));
        if (!verdict) break;
        if (verdict.renews) endsAt = now + ttl;
        now += verdict.lookAgainSeconds + 0.1;
      }
      expect(endsAt - (lastRenewal + ttl)).toBeGreaterThan(0);
      expect(endsAt - (lastRenewal + ttl)).toBeLessThan(ttl + 1);
    }
  });
});
