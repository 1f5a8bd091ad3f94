import * as z from 'zod';

export const EncryptionConfig = z.discriminatedUnion('type', [
  z.looseObject({ type: z.literal('kms'), keyArn: z.string() }),
  z.looseObject({ type: z.literal('age'), recipient: z.string() }),
]);
export type EncryptionConfig = z.infer<typeof EncryptionConfig>;

/** Where a cluster's snapshots go, how often, and who can open them. */
export const SnapshotConfig = z.looseObject({
  bucket: z.string(),
  prefix: z.string(),
  everySeconds: z.coerce.number(),
  encryption: z.array(EncryptionConfig).min(1),
});
export type SnapshotConfig = z.infer<typeof SnapshotConfig>;
