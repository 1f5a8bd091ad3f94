import * as z from 'zod';
import { Authorities, Issuer, Trust } from '../certificates/trust';
import { DeclaredClients, Revocation } from '../clients/config';
import { MonitoringConfig } from '../monitoring/config';
import { SourceCluster } from '../replication/source-cluster';
import { EncryptionConfig, SnapshotConfig } from '../snapshots/config';
import { StandbyConfig } from '../standby/config';
import { ARCHITECTURES } from '../upgrades/releases';
import { HOP_KINDS } from '../upgrades/upgrade-path';
import { UpkeepConfig } from '../upkeep/config';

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
  /** How much history etcd keeps. Absent if it compacts only when a client asks. */
  historySeconds: z.coerce.number().optional(),
  /** As `parseExtraFlags` returns them. */
  extraFlags: z.record(z.string(), z.string()).optional(),
  /** Absent while the default CA is the only one. */
  trust: Trust.optional(),
});
export type Settings = z.infer<typeof Settings>;

export function compactsByItself({ historySeconds, extraFlags = {} }: Settings): boolean {
  return historySeconds !== undefined || /[1-9]/.test(extraFlags['auto-compaction-retention'] ?? '');
}

const Moment = z.union([z.object({ at: z.string() }), z.object({ revision: z.coerce.number() })]);

/** What the template asks for: the properties of the spec resource. */
export const DesiredCluster = z.looseObject({
  clusterName: z.string(),
  dnsName: z.string(),
  version: z.string(),
  releases: z.array(Release),
  /** Where releases with a built-in checksum are fetched. */
  releaseSite: z.string().optional(),
  settings: Settings,
  soakSeconds: z.coerce.number().optional(),
  members: z.array(SpecMember),
  authorities: Authorities,
  snapshots: SnapshotConfig,
  upkeep: UpkeepConfig.optional(),
  monitoring: MonitoringConfig.optional(),
  /** Absent until the template first says something of them. */
  clients: DeclaredClients.optional(),
  /** Absent if there are no drills. */
  drillEverySeconds: z.coerce.number().optional(),
  /** Read only while the first generation has no data. */
  initialData: z
    .looseObject({ location: z.string(), keys: z.array(EncryptionConfig), moment: Moment.optional() })
    .optional(),
  /** The other kind of initial data. It is read until the cutover. */
  sourceCluster: SourceCluster.optional(),
  /** The third. It is read whenever the cluster is not the primary. */
  standby: StandbyConfig.optional(),
});
export type DesiredCluster = z.infer<typeof DesiredCluster>;

/** The whole cluster is being deleted. One member stops its writes, and saves the last of them. */
export const Closing = z.looseObject({
  member: z.string(),
  /** Those that were asked before it. */
  passedOver: z.array(z.looseObject({ member: z.string(), reason: z.string() })),
});
export type Closing = z.infer<typeof Closing>;

export const Spec = DesiredCluster.extend({
  format: z.number(),
  stackId: z.string(),
  /** The id of the CloudFormation request that wrote it. */
  attempt: z.string(),
  /** Of the resource that wrote it. */
  logicalId: z.string().optional(),
  isRollback: z.boolean().optional(),
  /** The hops from the version that ran when it was written. */
  path: z.array(z.looseObject({ version: z.string(), kind: z.enum(HOP_KINDS), needs: z.array(z.string()) })).optional(),
  allowUnhealthyChanges: z.boolean().optional(),
  /** The template's CAs, and earlier ones that members may still trust. */
  issuers: z.array(Issuer).optional(),
  /** Members take up a new signer at once, and not by turns. */
  skipsStages: z.boolean().optional(),
  /** Clients' certificates that members refuse. */
  revoked: z.array(Revocation).optional(),
  closing: Closing.optional(),
});
export type Spec = z.infer<typeof Spec>;
export const SPEC_FORMAT = 1;

/** CloudFormation is about to delete a member. The agents act on that only if the spec no longer lists it. */
export const Departure = z.looseObject({ format: z.number(), member: z.string() });
export type Departure = z.infer<typeof Departure>;
export const DEPARTURE_FORMAT = 1;
