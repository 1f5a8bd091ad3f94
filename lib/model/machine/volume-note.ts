import * as z from 'zod';
import { Succession } from '../standby/handover';
import { Answer } from '../state/operator-request';
import { ClusterRecord, RunningConfig } from '../state/record';
import { Spec } from '../state/spec';

/** All that decides how etcd runs. When it changes, etcd must restart. */
export const EtcdConfig = RunningConfig.extend({
  acceptsClients: z.boolean(),
  /** The first is set until a cutover. The second is set on the member that follows a source, and on all of a standby's. */
  isCopy: z.boolean().optional(),
  takesReplay: z.boolean().optional(),
  /** Its flags seed or join a cluster whenever it finds no data. */
  bootstraps: z.boolean().optional(),
});
export type EtcdConfig = z.infer<typeof EtcdConfig>;

/** Kept on the data volume, so that a member can start with S3 out of reach. */
export const VolumeNote = z.looseObject({
  format: z.number(),
  spec: Spec.optional(),
  record: ClusterRecord.optional(),
  /** The token of the generation that the data directory belongs to. */
  dataToken: z.string().optional(),
  /** What etcd was last started with. */
  started: EtcdConfig.optional(),
  /** The serial numbers that it has refused since that start. */
  revokedAtStart: z.array(z.string()).optional(),
  /** Word that a standby has ended this tenure. It is kept here, since the record may be out of reach. */
  superseded: Succession.extend({ tenure: z.number() }).optional(),
  answer: Answer.optional(),
});
export type VolumeNote = z.infer<typeof VolumeNote>;

export const EMPTY_NOTE: VolumeNote = { format: 1 };
