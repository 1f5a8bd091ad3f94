import assert from 'node:assert/strict';
import type { ClusterStatus } from '../../lib/cli/cluster/status-shape';
import type { Account } from './account';
import { keysOnEachMember, losingNoWrite, untilHealthy, writeSomeKeys } from './checks';
import { CLUSTER_STACK } from './settings';

const machinesOf = ({ members }: ClusterStatus) => members.map(({ instanceId }) => instanceId);

/** The core scenarios, by title. Each builds on the one before. */
export function chapters(account: Account, upgradeTo: string): Record<string, () => Promise<void>> {
  return {
    async 'cdk deploy forms a cluster, and a client in another stack writes to it'() {
      assert(await account.deploy(), 'The deploy failed');

      const written = await writeSomeKeys(account, 'first/');

      for (const keys of await keysOnEachMember(account, 'first/')) assert.deepEqual(keys, written.toSorted());
    },

    async "the leader's machine is terminated, and its replacement rejoins"() {
      const { members } = await untilHealthy(account, ({ leader }) => leader);
      const victim = members.find(({ role }) => role === 'leader')!.instanceId!;

      await losingNoWrite(account, async () => {
        await account.terminate(victim);
        await untilHealthy(account, (status) => !machinesOf(status).includes(victim));
      });
    },

    async 'a new instance type replaces every machine'() {
      const before = machinesOf(await untilHealthy(account));

      await losingNoWrite(account, async () =>
        assert(await account.deploy({ instanceType: 'm6i.large' }), 'It failed'),
      );

      await untilHealthy(account, (status) => machinesOf(status).every((id) => !before.includes(id)));
    },

    async 'a deploy fails after it has replaced the machines, says why, and rolls back'() {
      const earlier = (await account.events()).length;
      const edit = { instanceType: 'm5.large', extraFlags: { 'log-level': 'loud' } };

      await losingNoWrite(account, async () => assert(!(await account.deploy(edit)), 'It should have failed'));

      assert.equal(await account.stackStatus(), 'UPDATE_ROLLBACK_COMPLETE');
      const events = (await account.events()).slice(earlier);
      const reason = events.find(({ ResourceStatus }) => ResourceStatus!.endsWith('FAILED'))?.ResourceStatusReason;
      assert.match(reason ?? '', /Received FAILURE signal with UniqueId a-\d: \w+ \w+/);
      const rolled = events
        .filter(({ ResourceType, ResourceStatus }) =>
          /ScalingGroup UPDATE_COMPLETE$/.test(`${ResourceType} ${ResourceStatus}`),
        )
        .map(({ LogicalResourceId }) => /Member(\d)/.exec(LogicalResourceId!)![1]);
      console.log(
        `The reason: ${reason}\nMembers were replaced, and then rolled back, in the order ${rolled.join(' ')}.`,
      );
    },

    async 'a new version upgrades etcd in place'() {
      const before = machinesOf(await untilHealthy(account));

      await losingNoWrite(account, async () => assert(await account.deploy({ release: upgradeTo }), 'It failed'));

      const [wanted] = upgradeTo.replace(/^v/, '').split(':');
      const after = await untilHealthy(account, ({ members }) => members.every(({ version }) => version === wanted));
      assert.deepEqual(machinesOf(after), before);
    },

    async 'a restore brings back an encrypted snapshot, and nothing that came after it'() {
      const kept = await writeSomeKeys(account, 'restore/before/');
      const saved = await account.cli('snapshot', 'save', CLUSTER_STACK);
      assert.equal(saved.code, 0, 'snapshot save failed');
      await writeSomeKeys(account, 'restore/after/');

      const restored = await account.cli('restore', CLUSTER_STACK, '--snapshot', saved.answer.location, '--yes');

      assert.equal(restored.code, 0, 'restore failed');
      await untilHealthy(account);
      for (const keys of await keysOnEachMember(account, 'restore/')) assert.deepEqual(keys, kept.toSorted());
    },
  };
}
