import { situationOf } from '../../../lib/model/agent/decide/situation';
import { tendChangeLog, type LogMemory } from '../../../lib/model/agent/duties/change-log';
import { tendSnapshots } from '../../../lib/model/agent/duties/snapshots';
import { observation, present, spec } from '../examples';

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
  const result = { generation: 1, createdAtMs: NOW + 20 * MINUTE, storedAtMs: NOW - 31 * MINUTE };
  const { duties } = tendSnapshots({}, occasion({ findSnapshot: { key: '1', isDone: true, result } }), true);
  expect(duties.snapshot).toBeDefined();
});
