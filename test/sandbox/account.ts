import { randomBytes } from 'node:crypto';

export const ACCOUNT = '123456789012';
/** The Region that every sandbox starts with. */
export const REGION = 'us-east-1';

const GEOGRAPHY = {
  'us-east-1': { code: 'use1', letters: 'abcdef' },
  'us-west-2': { code: 'usw2', letters: 'abcd' },
};
export type Region = keyof typeof GEOGRAPHY;

export function zonesOf(region: Region): string[] {
  return [...GEOGRAPHY[region].letters].map((letter) => region + letter);
}

export function zoneId(region: Region, zone: string): string {
  return `${GEOGRAPHY[region].code}-az${zonesOf(region).indexOf(zone) + 1}`;
}

/** What the CDK CLI would look up and cache for a stack with an explicit environment. */
export const ZONES_CONTEXT = Object.fromEntries(
  (Object.keys(GEOGRAPHY) as Region[]).map((region) => [
    `availability-zones:account=${ACCOUNT}:region=${region}`,
    zonesOf(region),
  ]),
);

export function assetBucketOf(region: Region): string {
  return `cdk-hnb659fds-assets-${ACCOUNT}-${region}`;
}
export const ASSET_BUCKET = assetBucketOf(REGION);

export function arn(service: string, resource: string, region: Region = REGION): string {
  return `arn:aws:${service}:${service === 'iam' || service === 'sts' ? '' : region}:${ACCOUNT}:${resource}`;
}

export function randomHex(length: number): string {
  return randomBytes(length).toString('hex').slice(0, length);
}

/** An id in EC2's shape, such as `vol-0a1b2c3d4e5f60718`. */
export function ec2Id(prefix: string): string {
  return `${prefix}-0${randomHex(16)}`;
}
