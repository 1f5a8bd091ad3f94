import { randomBytes } from 'node:crypto';

export const ACCOUNT = '123456789012';
export const REGION = 'us-east-1';
export const ZONES = ['a', 'b', 'c', 'd', 'e', 'f'].map((letter) => REGION + letter);
/** What the CDK CLI would look up and cache for a stack with an explicit environment. */
export const ZONES_CONTEXT = { [`availability-zones:account=${ACCOUNT}:region=${REGION}`]: ZONES };
export const ASSET_BUCKET = `cdk-hnb659fds-assets-${ACCOUNT}-${REGION}`;

export function arn(service: string, resource: string): string {
  return `arn:aws:${service}:${service === 'iam' || service === 'sts' ? '' : REGION}:${ACCOUNT}:${resource}`;
}

export function randomHex(length: number): string {
  return randomBytes(length).toString('hex').slice(0, length);
}

/** An id in EC2's shape, such as `vol-0a1b2c3d4e5f60718`. */
export function ec2Id(prefix: string): string {
  return `${prefix}-0${randomHex(16)}`;
}
