import { CfnResource, CustomResource, Duration, Lazy, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { RESOURCE_TYPES } from '../../model/layout';
import { allow } from '../common/allow';
import { HandlerFunction } from '../common/bundles';
import { outermostStack } from '../common/outermost-stack';

const GUARD_ID = 'CdkEtcdRenameGuard';

/**
 * Has the cluster wait for a check that the deploy does not swap one cluster for another. That belongs to the outermost stack and
 * has a function of its own, since all that is below a renamed construct is new, and would be made before it could refuse.
 */
export function guardAgainstRenaming(cluster: Construct): void {
  const stack = outermostStack(cluster);
  const guard = stack.node.tryFindChild(GUARD_ID) ?? addGuard(stack);
  cluster.node.addDependency(guard.node.findChild('Resource'));
}

function addGuard(stack: Stack): Construct {
  const guard = new Construct(stack, GUARD_ID);
  const handler = new HandlerFunction(guard, 'Handler', {
    description: 'cdk-etcd: refuses a deploy that would replace a cluster with an empty one',
    timeout: Duration.minutes(5),
  });
  // Its whole reason is in the stack's events.
  handler.logGroup.applyRemovalPolicy(RemovalPolicy.DESTROY);
  allow(handler.function, ['cloudformation:DescribeStacks', 'cloudformation:ListStackResources'], [stack.stackId]);
  new CustomResource(guard, 'Resource', {
    resourceType: RESOURCE_TYPES.renameGuard,
    serviceToken: handler.function.functionArn,
    properties: { checks: Lazy.list({ produce: () => checksIn(stack) }) },
  });
  return guard;
}

function checksIn(stack: Stack): string[] {
  return stack.node
    .findAll()
    .filter((each) => CfnResource.isCfnResource(each))
    .filter((each) => each.cfnResourceType === RESOURCE_TYPES.check && outermostStack(each) === stack)
    .map(pathTo);
}

/** Its logical id, after those of the nested stacks that it is in. */
function pathTo({ logicalId, stack: { nestedStackResource } }: CfnResource): string {
  return nestedStackResource ? `${pathTo(nestedStackResource)}/${logicalId}` : logicalId;
}
