// The little of a stored Kubernetes object that is the same for every kind, and so needs no schema of its own.
import { parse } from 'protobufjs';
import * as z from 'zod';

const PROTOBUF_MARK = Buffer.from('k8s\0');
const ENCRYPTED_MARK = Buffer.from('k8s:enc:');

/** The field numbers are Kubernetes's. What `spec` holds depends on the kind. */
const { root } = parse(`syntax = "proto3";
  message Envelope { Type type = 1; Object object = 2; }
  message Type { string apiVersion = 1; string kind = 2; }
  message Object { Metadata metadata = 1; bytes spec = 2; }
  message Metadata {
    string name = 1; string namespace = 3; string uid = 5; Time deletion = 9;
    repeated Owner ownerReferences = 13; repeated string finalizers = 14;
  }
  message Time { int64 seconds = 1; }
  message Owner { string kind = 1; string name = 3; string uid = 4; }
  message PersistentVolumeClaim { string volumeName = 3; }
  message Service { string type = 4; }
`);

const Owner = z.object({ kind: z.string(), name: z.string(), uid: z.string() });
const Stored = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({
    name: z.string().optional(),
    namespace: z.string().optional(),
    uid: z.string().optional(),
    deletionTimestamp: z.string().nullish(),
    ownerReferences: z.array(Owner).nullish(),
    finalizers: z.array(z.string()).nullish(),
  }),
  spec: z.object({ volumeName: z.string().optional(), type: z.string().optional() }).optional().catch(undefined),
});

export interface KubernetesObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name?: string;
  readonly namespace?: string;
  readonly uid?: string;
  /** Set once it is terminating. */
  readonly deletedAt?: string;
  readonly owners: readonly z.infer<typeof Owner>[];
  readonly hasFinalizers: boolean;
  /** Of a PersistentVolumeClaim that is bound. */
  readonly volumeName?: string;
  readonly isLoadBalancer: boolean;
}

export function isProtobuf(value: Buffer): boolean {
  return value.subarray(0, PROTOBUF_MARK.length).equals(PROTOBUF_MARK);
}

/** By the API server, whose key is not ours to have. */
export function isEncrypted(value: Buffer): boolean {
  return value.subarray(0, ENCRYPTED_MARK.length).equals(ENCRYPTED_MARK);
}

/** Undefined for any other value. */
export function objectIn(value: Buffer): KubernetesObject | undefined {
  if (!isProtobuf(value) && value[0] !== '{'.charCodeAt(0)) return undefined;
  try {
    const { apiVersion, kind, metadata, spec } = Stored.parse(
      isProtobuf(value) ? fromProtobuf(value) : JSON.parse(value.toString()),
    );
    const { name, namespace, uid, deletionTimestamp, ownerReferences, finalizers } = metadata;
    const isCore = (wanted: string): boolean => apiVersion === 'v1' && kind === wanted;
    return {
      ...{ apiVersion, kind, name, namespace, uid },
      deletedAt: deletionTimestamp ?? undefined,
      owners: ownerReferences ?? [],
      hasFinalizers: Boolean(finalizers?.length),
      volumeName: isCore('PersistentVolumeClaim') ? spec?.volumeName : undefined,
      isLoadBalancer: isCore('Service') && spec?.type === 'LoadBalancer',
    };
  } catch {
    return undefined;
  }
}

interface Envelope {
  readonly type?: { readonly kind?: string };
  readonly object?: {
    readonly metadata?: { readonly deletion?: { readonly seconds?: number } };
    readonly spec?: Buffer;
  };
}

/** In the shape that it would have as JSON. */
function fromProtobuf(value: Buffer): unknown {
  const decode = (name: string, bytes: Buffer): object => {
    const type = root.lookupType(name);
    return type.toObject(type.decode(bytes), { longs: Number });
  };
  const { type, object: { metadata, spec } = {} }: Envelope = decode('Envelope', value.subarray(PROTOBUF_MARK.length));
  const seconds = metadata?.deletion?.seconds;
  const kind = ['PersistentVolumeClaim', 'Service'].find((each) => each === type?.kind);
  return {
    ...type,
    metadata: { ...metadata, deletionTimestamp: seconds ? new Date(seconds * 1000).toISOString() : undefined },
    spec: kind && spec && decode(kind, spec),
  };
}

export function describeObject({ apiVersion, kind, namespace, name, deletedAt }: KubernetesObject): string {
  const path = [namespace, name].filter(Boolean).join('/');
  return [apiVersion, kind, path, deletedAt && '(terminating)'].filter(Boolean).join(' ');
}
