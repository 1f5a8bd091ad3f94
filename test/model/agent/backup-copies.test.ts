import { tendBackupCopies } from '../../../lib/model/agent/duties/backup-copies';
import { member } from '../examples';

function isFirst(members?: ReturnType<typeof member>[], index = 0) {
  const situation = { spec: { snapshots: { copies: [{}] } }, members, listed: members?.[index] };
  return tendBackupCopies({ situation } as any).copyBackups!.terms.isFirst;
}

function firsts(...health: boolean[]) {
  const members = health.map((healthy, index) => member(index, { healthy }));
  return members.map((_, index) => isFirst(members, index));
}

test('the first healthy member looks for what a copy lacks', () => {
  expect(firsts(false, true, true)).toEqual([false, true, false]);
});

test('with no healthy member, each does', () => {
  expect([...firsts(false, false, false), isFirst(undefined)]).toEqual([true, true, true, true]);
});
