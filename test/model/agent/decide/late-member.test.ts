import { decide } from '../../../../lib/model/agent/decide';
import { identity, member, observation, present, record, spec } from '../../examples';

/** a-0 comes up blank after the other two have formed a cluster, which had a snapshot to start from. */
const late = {
  service: { state: 'stopped' },
  local: undefined,
  disk: { hasData: false },
  gateOpen: true,
  spec: present({ ...spec(), initialData: { location: 's3://bucket/snapshots', keys: [] } }),
  record: present(
    record({
      generation: { ...record().generation!, seedVolumeId: 'vol-1', startsFrom: 'initialData' },
      members: [0, 1, 2].map((index) => ({ ...identity(index), joined: index > 0 })),
      claim: { member: 'a-0', volumeId: 'vol-0', purpose: 'join' },
    }),
  ),
} as const;

test('a late member joins its peers, and restores nothing', () => {
  expect(decide(observation({ ...late, members: [member(1), member(2)] }))).toEqual({ kind: 'addLearner' });
});

test.each([
  ['none answers', []],
  ['they answer but give no member list', [identity(1).address, identity(2).address]],
])('a late member waits for its peers if %s', (_, answeringPeers) => {
  expect(decide(observation({ ...late, members: undefined, answeringPeers }))).toEqual({
    kind: 'wait',
    reason: 'a quorum of the cluster to join',
  });
});
