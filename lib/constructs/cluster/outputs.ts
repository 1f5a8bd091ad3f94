import { Stack, Token } from 'aws-cdk-lib';
import { alphanumeric } from '../../model/exports/names';
import { invalid } from '../common/validation';
import { StableExports } from '../exports/stable-exports';
import type { EtcdNodeGroup } from '../members/etcd-node-group';
import type { IEtcdCluster } from './etcd-cluster-base';
import type { EtcdClusterProps, KubeAwsExportOptions } from './etcd-cluster-props';
import type { ClusterSettings } from './settings';

interface Exported extends IEtcdCluster {
  readonly snapshotLocation: string;
  readonly nodeGroups: readonly EtcdNodeGroup[];
}

/** CloudFormation freezes an export while it is imported. Of these only the snapshots' can change, which only operators import. */
export function addClusterOutputs(
  cluster: Exported,
  props: EtcdClusterProps,
  { clusterName, exportPrefix }: ClusterSettings,
  { securityGroupId, stateBucket }: { securityGroupId: string; stateBucket: string },
): void {
  const exports = new StableExports(cluster, 'Outputs', { prefix: exportPrefix });
  const keyed = (name: string): { outputKey: string } => ({ outputKey: alphanumeric(clusterName + name) });
  const add = (name: string, value: string): void => exports.addExport(name, value, keyed(name));
  add('Endpoint', cluster.endpoint);
  add('SecurityGroupId', securityGroupId);
  add('ClientSecretArn', cluster.clientSecret.secretArn);
  add('MetricDimension', cluster.metricDimension);
  add('StackId', Stack.of(cluster).stackId);
  add('StateBucket', stateBucket);
  exports.addExport('Snapshots', cluster.snapshotLocation, keyed('SnapshotLocation'));

  if (props.exportMemberAddresses) {
    const members = cluster.nodeGroups.flatMap((group) => group._members);
    for (const { spec } of members) add(`Member-${spec.name}-PrivateIP`, spec.address);
  }
  if (props.kubeAwsExports) addKubeAwsExports(cluster, exports, props.kubeAwsExports);
}

/** Numbered within one group. Numbered across groups, a new group would move a name to another member. */
function addKubeAwsExports(cluster: Exported, exports: StableExports, options: KubeAwsExportOptions): void {
  const { nodeGroup, stackName = Stack.of(cluster).stackName } = options;
  const [group, another] = cluster.nodeGroups.filter(
    ({ nodeGroupName }) => nodeGroupName === (nodeGroup ?? nodeGroupName),
  );
  if (!group || another) {
    const names = cluster.nodeGroups.map(({ nodeGroupName }) => nodeGroupName).join(', ');
    throw invalid(
      cluster,
      'kubeAwsExports.nodeGroup',
      nodeGroup,
      `Name the group whose members are numbered: ${names}.`,
    );
  }
  if (!Token.isUnresolved(stackName) && !/^[A-Za-z][A-Za-z0-9-]{0,127}$/.test(stackName)) {
    throw invalid(cluster, 'kubeAwsExports.stackName', stackName, "Give a stack's name, such as 'prod-Etcd-1A2B3C'.");
  }
  group.memberAddresses.forEach((address, index) => {
    const name = `Etcd${index}PrivateIP`;
    exports.addExport(name, address, { exportName: `${stackName}-${name}` });
  });
}
