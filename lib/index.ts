export { EtcdCluster } from './constructs/etcd-cluster';
export { EtcdClusterGrants } from './constructs/etcd-cluster-grants';
export * from './constructs/etcd-cluster-props';
export { EtcdNodeGroup } from './constructs/etcd-node-group';
export * from './constructs/etcd-version';
export * from './constructs/heartbeat-wait-condition';
export * from './constructs/snapshot-encryption';
export * from './constructs/snapshot-options';
export * from './constructs/stable-exports';
