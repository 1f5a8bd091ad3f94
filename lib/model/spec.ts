import * as z from 'zod';
import { ARCHITECTURES } from './releases';
import { SnapshotConfig } from './snapshot-config';

export const SpecMember = z.looseObject({
  name: z.string(),
  address: z.string(),
  volumeId: z.string(),
  zone: z.string(),
  /** The logical id of its Auto Scaling group. */
  group: z.string(),
  /** The launch template version that its machine should run. */
  launchVersion: z.string(),
});
export type SpecMember = z.infer<typeof SpecMember>;

export const Release = z.looseObject({
  version: z.string(),
  architecture: z.enum(ARCHITECTURES),
  sha256: z.string(),
  url: z.string(),
});
export type Release = z.infer<typeof Release>;

// Numbers are coerced because CloudFormation hands them to a custom resource as strings.
export const Settings = z.looseObject({
  quotaBytes: z.coerce.number(),
  heartbeatMs: z.coerce.number().optional(),
  electionMs: z.coerce.number().optional(),
  /** As `parseExtraFlags` returns them. */
  extraFlags: z.record(z.string(), z.string()).optional(),
});
export type Settings = z.infer<typeof Settings>;

/** What the template asks for: the properties of the spec resource. */
export const Request = z.looseObject({
  clusterName: z.string(),
  dnsName: z.string(),
  version: z.string(),
  releases: z.array(Release),
  settings: Settings,
  members: z.array(SpecMember),
  authorities: z.looseObject({ peerSecretArn: z.string(), clientSecretArn: z.string() }),
  snapshots: SnapshotConfig,
});
export type Request = z.infer<typeof Request>;

export const Spec = Request.extend({
  format: z.number(),
  stackId: z.string(),
  /** The id of the CloudFormation request that wrote it. */
  attempt: z.string(),
  allowUnhealthyChanges: z.boolean().optional(),
});
export type Spec = z.infer<typeof Spec>;
export const SPEC_FORMAT = 1;

/** Tells the agents that CloudFormation is about to delete a member that the spec no longer lists. */
export const Departure = z.looseObject({ format: z.number(), member: z.string() });
export type Departure = z.infer<typeof Departure>;
export const DEPARTURE_FORMAT = 1;
