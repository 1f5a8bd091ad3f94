import { decide } from '../../../lib/model/agent/decide';
import { DEFRAGMENT_APART } from '../../../lib/model/agent/decide/situation';
import { noteSpace, type SpaceMemory } from '../../../lib/model/agent/duties/space';
import { divergenceIn } from '../../../lib/model/upkeep/divergence';
import { defragmentNeed, setAsideToDiscard, whyNoRoom } from '../../../lib/model/upkeep/space';
import { etcdStatus, member, observation, present, record, spec } from '../examples';

const MIB = 2 ** 20;
const sized = (file: number, inUse: number) => ({ databaseBytes: file * MIB, databaseBytesInUse: inUse * MIB });
const [compact, fragmented, full] = [sized(100, 100), sized(500, 99), sized(2048, 2040)];
const settings = { quotaBytes: 2048 * MIB, historySeconds: 3600 };
const idle = { kind: 'idle' };
const claimOf = (index: number) => ({ member: `a-${index}`, volumeId: `vol-${index}`, purpose: 'defragment' });
const claims = (purpose: string) => ({ kind: 'writeRecord', record: { claim: { member: 'a-0', purpose } } });

/** What a-0 does in an idle stack, given each member's database. It holds the claim unless `change` says otherwise. */
function next(sizes: (typeof compact)[], change: any = {}, { leader = 1, down = -1, alarms = [] as string[] } = {}) {
  const { record: recorded = {}, upkeep, config, ...rest } = change;
  const inForce = record({ settings, claim: claimOf(0), ...recorded });
  const upkeepConfig = { defragmentRestSeconds: 86_400, keepSetAside: 3, ...config };
  return decide(
    observation({
      spec: present({ ...spec(), settings: inForce.settings, upkeep: upkeepConfig }),
      record: present(inForce),
      note: { started: { version: '3.5.30', settings: inForce.settings, acceptsClients: true } },
      machinesSettled: true,
      local: etcdStatus({ ...sizes[0], alarms }),
      members: sizes.map((size, index) => member(index, { size, isLeader: index === leader, healthy: index !== down })),
      upkeep: { fragmentedForSeconds: 0, divergedIds: [], ...upkeep },
      ...rest,
    }),
  );
}
const unclaimed = { record: { claim: undefined } };
const givesClaimBack = { kind: 'writeRecord', record: { claim: undefined } };

describe('defragmentation', () => {
  const all = [fragmented, fragmented, fragmented];

  test.each([
    [sized(150, 60), undefined],
    [sized(1000, 600), undefined],
    [sized(200, 100), 'routine'],
    [sized(1700, 1500), 'urgent'],
    [sized(2048, 2000), undefined],
  ])('of %j is %s', (size, need) => expect(defragmentNeed(size, settings.quotaBytes)).toBe(need));

  test('needs the claim, and does not queue for it', () => {
    expect(next(all, unclaimed)).toMatchObject(claims('defragment'));
    expect(next(all)).toEqual({ kind: 'defragment' });
    expect(next(all, { record: { claim: claimOf(2) } })).toEqual(idle);
  });

  test.each([
    ['the rest would have no quorum', {}, { down: 2 }],
    ['machines may be being replaced', { machinesSettled: false }, {}],
    ['the volume has no room for a second copy', { disk: { freeBytes: 300 * MIB } }, {}],
    ['it was done an hour ago', { upkeep: { lastDefragment: { secondsAgo: 3600 } } }, {}],
    ['it is turned off', { config: { defragmentRestSeconds: undefined } }, {}],
  ])('is skipped when %s', (_, change, cluster) => expect(next(all, change, cluster)).toMatchObject(givesClaimBack));

  test('of much data closes the client port first, and keeps the claim until that is open again', () => {
    const large = [sized(1000, 400), compact, compact];
    const under = (purpose: string, acceptsClients: boolean, othersTakeClients = true) => ({
      record: { claim: { ...claimOf(0), purpose } },
      note: { started: { version: '3.5.30', settings, acceptsClients } },
      othersTakeClients,
    });

    expect(next(large, unclaimed)).toMatchObject(claims(DEFRAGMENT_APART));
    expect(next(large, under(DEFRAGMENT_APART, true))).toMatchObject({ kind: 'stopEtcd' });
    expect(next(large, under(DEFRAGMENT_APART, true, false))).toMatchObject(givesClaimBack);
    expect(next(large, under(DEFRAGMENT_APART, false))).toEqual({ kind: 'defragment' });
    expect(next([compact, compact, compact], under(DEFRAGMENT_APART, false))).toMatchObject(claims('restart'));
    expect(next([compact, compact, compact], under('restart', false))).toMatchObject({ kind: 'stopEtcd' });
  });

  test('keeps the claim once it has begun, though a deploy begins too', () => {
    expect(next(all, { machinesSettled: false, upkeep: { isDefragmenting: true } })).toEqual({ kind: 'defragment' });
  });

  test('a lack of room is told with the numbers', () => {
    expect(whyNoRoom(fragmented, 300 * MIB)).toBe('it needs 355 MiB and 300 MiB are free: raise volumeSize');
  });

  test('the leader goes last, and hands over first', () => {
    const handsOver = { kind: 'moveLeader', toMemberId: 'id1' };
    expect(next(all, unclaimed, { leader: 0 })).toEqual(idle);
    expect(next([fragmented, compact, compact], {}, { leader: 0 })).toEqual(handsOver);
    expect(next(all, { upkeep: { fragmentedForSeconds: 120 } }, { leader: 0 })).toEqual(handsOver);
  });

  test('a lone member does it only near the quota, and rests after a failure', () => {
    const nearQuota = [sized(1900, 100)];
    const failed = { upkeep: { lastDefragment: { secondsAgo: 10, failure: 'no' } } };
    expect(next([fragmented], unclaimed, { leader: 0 })).toEqual(idle);
    expect(next(nearQuota, {}, { leader: 0 })).toEqual({ kind: 'defragment' });
    expect(next(nearQuota, failed, { leader: 0 })).toMatchObject(givesClaimBack);
  });
});

describe('a full database', () => {
  const leading = { leader: 0, alarms: ['NOSPACE'] };
  const compactable = { ...unclaimed, upkeep: { compactableRevision: 5 } };

  test('is compacted by any member before it defragments, also where a client is meant to compact', () => {
    const keepsHistory = { claim: undefined, settings: { quotaBytes: settings.quotaBytes } };
    const isDue = { upkeep: { compactableRevision: 5, mayHaveUncountedRoom: true } };
    const compacts = { kind: 'compact', revision: 5 };
    expect(next([full, full, full], compactable, leading)).toEqual(compacts);
    expect(next([full, full, full], isDue, { ...leading, leader: 1 })).toEqual(compacts);
    expect(next([full, full, full], { ...compactable, record: keepsHistory }, leading)).toEqual(compacts);
  });

  test("is defragmented even if etcd's count shows no gain, but not over and over", () => {
    const following = { alarms: ['NOSPACE'] };
    const justDone = { mayHaveUncountedRoom: true, lastDefragment: { secondsAgo: 60, tookSeconds: 7 } };
    expect(next([full, full, full], { upkeep: { mayHaveUncountedRoom: true } }, following)).toMatchObject(
      claims(DEFRAGMENT_APART),
    );
    expect(next([full, full, full], { upkeep: justDone }, following)).toMatchObject(givesClaimBack);
  });

  test('keeps its alarm until every member has room, and only NOSPACE is cleared', () => {
    expect(next([compact, compact, full], unclaimed, leading)).toEqual(idle);
    expect(next([compact, compact, compact], unclaimed, leading)).toEqual({ kind: 'disarmAlarms', only: 'NOSPACE' });
    expect(next([compact, compact, compact], unclaimed, { leader: 0, alarms: ['CORRUPT'] })).toEqual(idle);
  });
});

describe('diverged data', () => {
  const all = [compact, compact, compact];
  const reading = (memberId: string, data: string, first = 9, second = first) => ({
    memberId,
    keyspace: { hash: data.charCodeAt(0), revision: 8, compactRevision: 4 },
    revisions: [first, second] as const,
  });

  test('is what differs from a majority, in its keys or in its revision', () => {
    expect(divergenceIn([reading('a', 'x', 5, 9), reading('b', 'x', 7, 8), reading('c', 'x', 6, 12)])).toBe('none');
    expect(divergenceIn([reading('a', 'x'), reading('b', 'y'), reading('c', 'x')])).toEqual({ memberIds: ['b'] });
    expect(divergenceIn([reading('a', 'x'), reading('b', 'x'), reading('c', 'x', 8)])).toEqual({ memberIds: ['c'] });
    expect(divergenceIn([reading('a', 'x', 10), reading('b', 'x'), reading('c', 'x')])).toEqual({ memberIds: ['a'] });
  });

  test.each([
    ['is of another revision', { hash: 1, revision: 9, compactRevision: 4 }],
    ['begins at another compaction', { hash: 1, revision: 8, compactRevision: 8 }],
    ['could not be had', undefined],
  ])('is not found in a member whose hash %s', (_, keyspace) => {
    const [a, b, doubtful] = [reading('a', 'x'), reading('b', 'x'), { ...reading('c', 'x'), keyspace }];
    expect(divergenceIn([a, b, doubtful])).toBe('unknown');
    expect(divergenceIn([a, reading('b', 'y'), doubtful])).toBe('unknown');
    expect(divergenceIn([a, b, { ...doubtful, revisions: [7, 7] }])).toEqual({ memberIds: ['c'] });
  });

  test('with no majority, nobody is blamed', () => {
    expect(divergenceIn([reading('a', 'x'), reading('b', 'y'), reading('c', 'z')])).toEqual({ memberIds: [] });
    expect(divergenceIn([reading('a', 'x'), reading('b', 'y')])).toEqual({ memberIds: [] });
  });

  test('has its member removed under the claim, once it does not lead and the rest keep quorum', () => {
    const found = { upkeep: { divergedIds: ['id2'] } };
    expect(next(all, { ...found, ...unclaimed })).toMatchObject(claims('take a-2 out of service'));
    expect(next(all, found)).toMatchObject({ kind: 'removeMember', memberId: 'id2' });
    expect(next(all, found, { leader: 2 })).toEqual({ kind: 'moveLeader', toMemberId: 'id0' });
    expect(next(all, found, { leader: 0, down: 1 })).toMatchObject(givesClaimBack);
  });
});

describe('what is set aside', () => {
  const all = [compact, compact, compact];

  test('loses its oldest when there are too many or too little room, and never its newest', () => {
    expect(setAsideToDiscard(['1', '2', '3'], 3, compact, 2 ** 34)).toBeUndefined();
    expect(setAsideToDiscard(['1', '2', '3', '4'], 3, compact, 2 ** 34)).toBe('1');
    expect(setAsideToDiscard(['1', '2'], 3, compact, 400 * MIB)).toBe('1');
    expect(setAsideToDiscard(['1'], 3, compact, 0)).toBeUndefined();
  });

  test('is deleted only while every member is healthy', () => {
    const many = { ...unclaimed, disk: { setAside: ['1', '2', '3', '4'] } };
    expect(next(all, many)).toEqual({ kind: 'discardSetAside', directory: '1' });
    expect(next(all, many, { down: 2 })).toEqual(idle);
  });

  test('releases that no longer run go too, but not during a deploy', () => {
    const two = { ...unclaimed, disk: { installedVersions: ['3.4.23', '3.5.30'] } };
    expect(next(all, two)).toEqual({ kind: 'uninstallEtcd', version: '3.4.23' });
    expect(next(all, { ...two, gateOpen: true })).toEqual(idle);
  });
});

test('a database that is full again at the same revision, as after a restore, is compacted again', () => {
  const look = (memory: SpaceMemory, alarms: string[], steadyMs: number) => {
    const situation = { local: etcdStatus({ ...full, alarms, revision: 7 }), record: record({ settings }) };
    return noteSpace(memory, { situation, jobs: { running: {}, ended: {} }, now: { steadyMs } } as any);
  };

  const again = look(look({ toCompact: { used: 7 } }, [], 0), ['NOSPACE'], 1_000);

  expect(again.toCompact).toMatchObject({ seen: { revision: 7 } });
  expect(look({ toCompact: { used: 7 } }, ['NOSPACE'], 0).toCompact).toEqual({ used: 7 });
});
