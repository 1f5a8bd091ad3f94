import { Stack } from 'aws-cdk-lib';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import type { EtcdCluster } from '../../lib';
import { USER_AGENT } from '../../lib/aws/client-config';
import type { Call, Sandbox, StackView } from '../sandbox';

export const OPERATOR_ROLE = 'ClusterOperator';

/** Has `grants.operate()` answer for what the CLI does to a cluster's stack and buckets. Keys are granted separately. */
export class Operators {
  constructor(private readonly stackNames = new Set<string>()) {}

  addTo(cluster: EtcdCluster): void {
    const stack = Stack.of(cluster);
    cluster.grants.operate(new Role(stack, OPERATOR_ROLE, { assumedBy: new AccountRootPrincipal() }));
    this.stackNames.add(stack.stackName);
  }

  /** In every Region. A call is judged by the grant of the stack that it concerns. */
  answerForCli(account: Sandbox): void {
    account.audit.standIn = (call, region) => {
      if (!call.headers['user-agent']?.split(' ').includes(USER_AGENT)) return undefined;
      const sandbox = account.inRegion(region);
      const name = [...this.stackNames].find((each) => concerns(call, each, sandbox.stack(each)));
      const own = name && sandbox.stack(name)?.resources.filter(({ logicalId }) => logicalId.startsWith(OPERATOR_ROLE));
      // The role and its policy, which a stack lacks at its very start and end.
      if (!own || own.filter(({ status }) => /^(CREATE_COMPLETE|UPDATE_)/.test(status)).length < 2) return undefined;
      return own.find(({ type }) => type === 'AWS::IAM::Role')?.physicalId;
    };
  }
}

function concerns({ service, input, path }: Call, name: string, stack?: StackView): boolean {
  if (!stack) return false;
  if (service === 'cloudformation') return [name, stack.id].includes(input.StackName);
  const isClusterBucket = ({ logicalId, type, physicalId }: StackView['resources'][number]): boolean =>
    type === 'AWS::S3::Bucket' && logicalId.startsWith('Etcd') && physicalId === path.split('/')[1];
  return service === 's3' && stack.resources.some(isClusterBucket);
}
