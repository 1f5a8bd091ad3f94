import { decide } from '../../../../lib/model/agent/decide';
import { member, observation, present } from '../../examples';

const request = present({
  format: 1,
  id: 'r1',
  generation: 1,
  lifeSeconds: 120,
  kind: 'replace',
  volumeId: 'vol-0',
} as const);
const refusal = { kind: 'answer', answer: { id: 'r1', failure: 'the other members have no quorum without it' } };

test('a replacement is refused only once another member has been down for longer than an election', () => {
  const members = [member(0), member(1), member(2, { healthy: false })];
  const stepAfter = (secondsIndispensable: number) => decide(observation({ request, members, secondsIndispensable }));

  expect([stepAfter(2), stepAfter(10)]).toEqual([{ kind: 'idle' }, refusal]);
});
