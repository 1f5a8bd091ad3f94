// What `cdk-etcd revert` and a member hand each other, as a header and lines. Keys are names, with a character for each byte.
import * as z from 'zod';

const Selection = z.object({
  keys: z.array(z.string()),
  prefixes: z.array(z.string()),
  namespaces: z.array(z.string()),
  registry: z.string(),
});

/** Asks how these keys stand now, and which of these leases are alive. It has no lines. */
export const Question = z.object({ selection: Selection, leases: z.array(z.string()) });
export type Question = z.infer<typeof Question>;

export const Standing = z.object({ revision: z.number(), leases: z.array(z.string()) });
export type Standing = z.infer<typeof Standing>;

/** Each line after a `Standing`. */
export const PresentKey = z.object({
  name: z.string(),
  createRevision: z.number(),
  modRevision: z.number(),
  /** Of its value and its lease. */
  digest: z.string(),
  uid: z.string().optional(),
  /** Absent unless it is a Kubernetes object that can be read. */
  isTerminating: z.boolean().optional(),
  hasFinalizers: z.boolean().optional(),
});
export type PresentKey = z.infer<typeof PresentKey>;

/** 0 for a key that is not there. */
const Guard = z.object({ name: z.string(), modRevision: z.number() });
export type Guard = z.infer<typeof Guard>;

/** Each line of what is to be written, in order. It is made only if the key is still at `modRevision`. */
export const Write = Guard.extend({
  /** In base64. Absent for a deletion. */
  value: z.string().optional(),
  lease: z.string().optional(),
  /** There is a pause before each new one. */
  wave: z.number(),
  /** It is left out if every one of these was. */
  owners: z.array(z.string()),
  namespace: Guard.optional(),
});
export type Write = z.infer<typeof Write>;

export const Written = z.object({
  /** The revision before the first write. Absent if an earlier try had made some. */
  before: z.number().optional(),
  revision: z.number(),
});
export type Written = z.infer<typeof Written>;

export const SKIP_REASONS = {
  changed: 'it has been changed since',
  created: 'it has been created since',
  later: 'it has been written or deleted after --up-to',
  lease: 'its lease has ended',
  terminating: 'it was already being deleted, so it needs an earlier moment',
  emptying: 'its namespace is terminating',
  protected: 'more than a key would go with the object that is there now. Delete that with kubectl, if you mean to',
  owner: 'its owner is not coming back, so Kubernetes would delete it again',
  raced: 'it was written after the plan was made',
  namespace: 'its namespace was written after the plan was made',
  large: 'etcd finds it too large to write with a comparison',
} as const;

/** A key that is left as it is. Each line after a `Written`. */
export const Skipped = z.object({
  name: z.string(),
  reason: z.enum(Object.keys(SKIP_REASONS) as (keyof typeof SKIP_REASONS)[]),
});
export type Skipped = z.infer<typeof Skipped>;
