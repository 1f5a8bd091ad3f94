import { Writer } from 'protobufjs';

export interface Metadata {
  readonly name: string;
  readonly namespace?: string;
  readonly uid: string;
  readonly deletedAtSeconds?: number;
  readonly owners?: readonly string[];
  readonly finalizer?: string;
}

type Fields = readonly (readonly [number, string | Buffer | undefined])[];

function message(...fields: Fields): Buffer {
  const writer = Writer.create();
  for (const [number, value] of fields)
    if (value !== undefined) writer.uint32((number << 3) | 2).bytes(Buffer.from(value));
  return Buffer.from(writer.finish());
}

/** A core object, as an API server stores it. The scenario of a revert has the real ones. */
export function protobufObject(
  kind: string,
  { name, namespace, uid, deletedAtSeconds, owners = [], finalizer }: Metadata,
  spec: Fields = [],
): Buffer {
  const deletion = deletedAtSeconds
    ? Buffer.from(Writer.create().uint32(8).int64(deletedAtSeconds).finish())
    : undefined;
  const references = owners.map((owner) => [13, message([1, 'Owner'], [3, owner], [4, owner])] as const);
  const metadata = message([1, name], [3, namespace], [5, uid], [9, deletion], ...references, [14, finalizer]);
  const object = message([1, metadata], [2, message(...spec)]);
  return Buffer.concat([Buffer.from('k8s\0'), message([1, message([1, 'v1'], [2, kind])], [2, object])]);
}
