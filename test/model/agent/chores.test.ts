import { situationOf } from '../../../lib/model/agent/decide/situation';
import { tendChangeLog, type LogMemory } from '../../../lib/model/agent/duties/change-log';
import { tendComparison } from '../../../lib/model/agent/duties/comparison';
import { tendSnapshots } from '../../../lib/model/agent/duties/snapshots';
import { MOST_TO_REPLAY, withShipped, type Weight } from '../../../lib/model/history/log-volume';
import { observation, present, record, spec } from '../examples';

const MINUTE = 60_000;
const NOW = 1_000 * MINUTE;

/** A round of the first in rank, in which these jobs are found to have ended. */
function occasion(ended: object = {}) {
  const logged = { ...spec(), snapshots: { ...spec().snapshots, changeLogSeconds: 10 } };
  const situation = situationOf(observation({ spec: present(logged) }))!;
  return { situation, jobs: { running: {}, ended }, now: { steadyMs: NOW, wallMs: NOW }, ableSinceMs: 0 };
}

describe('the change log', () => {
  const { key } = tendChangeLog({}, occasion(), true).memory;
  const afterAudit = (end: object, before: LogMemory = { key }) =>
    tendChangeLog(before, occasion({ audit: { key, atMs: NOW, ...end } }), true);

  test('a hole after the last snapshot is bridged, even while nothing is being shipped', () => {
    const holes = [{ first: 31, last: 40 }];
    const { duties } = afterAudit({ isDone: true, result: { holes, snapshotRevision: 10 } });
    expect(duties.bridge?.terms.gaps).toEqual(holes);
  });

  test('an audit that was stopped is held again at once, and one that failed after a while', () => {
    expect(afterAudit({ isDone: false }).duties.audit).toBeDefined();
    expect(afterAudit({ isDone: false, failure: { reason: '503' } }).duties.audit).toBeUndefined();
  });
});

test('a snapshot from a clock that is ahead counts from when it was stored', () => {
  const result = { generation: 1, revision: 1, createdAtMs: NOW + 20 * MINUTE, storedAtMs: NOW - 31 * MINUTE };
  const { duties } = tendSnapshots({}, occasion({ findSnapshot: { key: '1', isDone: true, result } }), true);
  expect(duties.snapshot).toBeDefined();
});

describe('a log that would take long to replay', () => {
  const fresh = { generation: 1, lastMs: NOW - MINUTE, lastRevision: 100 };
  const dutiesWith = (progress: object, ended: object = {}) => {
    const round = occasion(ended);
    const jobs = { ...round.jobs, running: { look: { progress } } } as any;
    return Object.keys(tendSnapshots(fresh, { ...round, jobs }, true).duties);
  };
  /** One segment for each revision from 1. */
  const shipped = (count: number, bytes: number) => {
    let volume: Weight[] = [];
    for (let first = 1; first <= count; first++) volume = withShipped(volume, { first, bytes });
    return { shipped: count, volume };
  };
  const found = (revision: number) => ({
    findSnapshot: { key: '1', isDone: true, result: { generation: 1, revision, createdAtMs: NOW, storedAtMs: NOW } },
  });

  test('calls for a snapshot by its bytes since the last, or by its revisions', () => {
    expect(dutiesWith(shipped(1090, 1e6))).toEqual([]);
    expect(dutiesWith(shipped(1110, 1e6))).toEqual(['findSnapshot']);
    expect(dutiesWith({ shipped: 99 + MOST_TO_REPLAY.revisions })).toEqual([]);
    expect(dutiesWith({ shipped: 100 + MOST_TO_REPLAY.revisions })).toEqual(['findSnapshot']);
  });

  test('gets none if another member has taken one since', () => {
    expect(dutiesWith(shipped(1110, 1e6), found(100))).toEqual(['snapshot']);
    expect(dutiesWith(shipped(1110, 1e6), found(900))).toEqual([]);
  });

  test('is weighed in bounded memory', () => {
    expect(shipped(3000, 1e6).volume.length).toBeLessThanOrEqual(101);
  });
});

describe('a comparison that is overdue', () => {
  const overdue = { token: 'token', last: { atMs: 0, isConclusive: true } };
  const hourly = { ...spec(), upkeep: { compareEverySeconds: 3600, keepSetAside: 3 } };
  const isHeld = (change: object, ableSinceMs?: number) => {
    const generation = { ...record().generation!, ...change };
    const situation = situationOf(observation({ spec: present(hourly), record: present(record({ generation })) }))!;
    return tendComparison(overdue, { ...occasion(), situation, ableSinceMs }).duties.compare !== undefined;
  };

  test('is held on a standby too, though that serves no client', () => {
    expect(isHeld({ phase: 'forming', startsFrom: 'standby' })).toBe(true);
    expect(isHeld({ phase: 'forming', startsFrom: 'cluster' })).toBe(false);
  });

  test('waits after a restore', () => {
    expect([isHeld({}, 0), isHeld({ token: 'restored' }, 0)]).toEqual([true, false]);
  });
});
