import type { DesiredCluster } from '../../model/state/spec';

/** All that a machine calls, by the last part of each endpoint's name. docs/cluster.md says what for. */
export const ENDPOINT_SERVICES = [
  's3',
  'ec2',
  'cloudformation',
  'secretsmanager',
  'logs',
  'kms',
  'ssm',
  'ssmmessages',
] as const;

export type EndpointService = (typeof ENDPOINT_SERVICES)[number];

/** S3 and Secrets Manager call KMS themselves, so members do only for a key that wraps snapshots. */
export function servicesCalled({
  snapshots,
  initialData,
  standby,
}: Pick<DesiredCluster, 'snapshots' | 'initialData' | 'standby'>): EndpointService[] {
  const ofCopies = snapshots.copies?.flatMap(({ encryption = [] }) => encryption) ?? [];
  const callsKms = [...snapshots.encryption, ...ofCopies, ...((initialData ?? standby)?.keys ?? [])].some(
    ({ type }) => type === 'kms',
  );
  return ENDPOINT_SERVICES.filter((service) => service !== 'kms' || callsKms);
}
