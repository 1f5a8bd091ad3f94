import * as z from 'zod';

/** A program that wraps file keys, where the members can download it. */
export const ProviderConfig = z.looseObject({
  type: z.literal('provider'),
  name: z.string(),
  bucket: z.string(),
  key: z.string(),
  environment: z.record(z.string(), z.string()),
});
export type ProviderConfig = z.infer<typeof ProviderConfig>;

export const EncryptionConfig = z.discriminatedUnion('type', [
  z.looseObject({ type: z.literal('kms'), keyArn: z.string() }),
  z.looseObject({ type: z.literal('age'), recipient: z.string() }),
  z.looseObject({ type: z.literal('secret'), secretArn: z.string() }),
  ProviderConfig,
  z.looseObject({ type: z.literal('none') }),
]);
export type EncryptionConfig = z.infer<typeof EncryptionConfig>;

const count = z.coerce.number();

/** A further bucket that every snapshot and segment is copied to. */
export const CopyConfig = z.looseObject({
  name: z.string(),
  bucket: z.string(),
  region: z.string(),
  prefix: z.string(),
  /** Absent if files keep their keys. */
  encryption: z.array(EncryptionConfig).min(1).optional(),
  /** Absent if it is not pruned. */
  retention: z.looseObject({ last: count, hourly: count, daily: count, monthly: count }).optional(),
});
export type CopyConfig = z.infer<typeof CopyConfig>;

/** Where a cluster's snapshots go, how often, and who can open them. */
export const SnapshotConfig = z.looseObject({
  bucket: z.string(),
  prefix: z.string(),
  everySeconds: z.coerce.number(),
  /** How long a write may wait to be shipped. Absent if there is no change log. */
  changeLogSeconds: z.coerce.number().optional(),
  encryption: z.array(EncryptionConfig).min(1),
  copies: z.array(CopyConfig).optional(),
});
export type SnapshotConfig = z.infer<typeof SnapshotConfig>;

/** A snapshot that is given a key is encrypted, even where the others are not. */
export function withExtraKeys(
  usual: readonly EncryptionConfig[],
  extra: readonly EncryptionConfig[],
): EncryptionConfig[] {
  return [...usual.filter(({ type }) => type !== 'none' || extra.length === 0), ...extra];
}
