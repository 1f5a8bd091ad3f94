import { App, NestedStack, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { EtcdCluster, EtcdVersion } from '../../lib';
import { Stacks } from '../../lib/aws/stacks';
import type { ResourceEvent } from '../../lib/handlers/custom-resource';
import { handleRenameGuard } from '../../lib/handlers/rename-guard';
import { RESOURCE_TYPES } from '../../lib/model/layout';

afterEach(() => jest.restoreAllMocks());

/** The outer template of an app with one cluster, in a nested stack of this name if there is one. */
function templateWith(nestedId?: string): Template {
  const stack = new Stack(new App(), 'Main');
  const scope = nestedId ? new NestedStack(stack, nestedId) : stack;
  const props = { version: EtcdVersion.of('3.6.14'), nodeGroups: [{ name: 'a', members: 1 }], exportPrefix: 'Etcd' };
  new EtcdCluster(scope, 'Etcd', { vpc: new Vpc(stack, 'Vpc'), ...props });
  return Template.fromStack(stack);
}

function deploy(before: Template, after: Template) {
  const resources = Object.entries<any>(before.toJSON().Resources);
  jest.spyOn(Stacks.prototype, 'status').mockResolvedValue('UPDATE_IN_PROGRESS');
  jest
    .spyOn(Stacks.prototype, 'resources')
    .mockResolvedValue(
      resources.map(([logicalId, { Type }]) => ({ logicalId, type: Type, status: 'CREATE_COMPLETE' })),
    );
  const [OldResourceProperties, ResourceProperties] = [before, after].map(
    (template) => Object.values(template.findResources(RESOURCE_TYPES.renameGuard))[0]!.Properties,
  );
  return handleRenameGuard({ RequestType: 'Update', OldResourceProperties, ResourceProperties } as ResourceEvent);
}

test('a nested stack waits for the guard, which refuses its renaming and a move into or out of it', async () => {
  const [outside, inside, renamed] = [templateWith(), templateWith('Data'), templateWith('Storage')];
  const guards = Object.keys(inside.findResources(RESOURCE_TYPES.renameGuard));
  const [nested] = Object.values(inside.findResources('AWS::CloudFormation::Stack'));
  expect(nested!.DependsOn).toEqual(expect.arrayContaining([guards[0]]));

  await expect(deploy(inside, inside)).resolves.toBeDefined();
  await expect(deploy(inside, renamed)).rejects.toThrow(/delete the cluster Data\w+\/Etcd and make Storage\w+\/Etcd,/);
  await expect(deploy(outside, inside)).rejects.toThrow('would delete the cluster Etcd and make Data');
  await expect(deploy(inside, outside)).rejects.toThrow('and make Etcd,');
});
