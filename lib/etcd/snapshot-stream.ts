import type { ServiceError } from '@grpc/grpc-js';
import { EtcdError, type Connection } from './connection';
import { METHODS, type Messages } from './protocol';

/** A member's database file, then its SHA-256. */
export async function* snapshotStream(connection: Connection, deadlineMs: number): AsyncGenerator<Buffer> {
  const { path, encode, decode } = METHODS.snapshot;
  const [metadata, options] = [await connection.metadata(), { deadline: Date.now() + deadlineMs }];
  const stream = connection.grpc.makeServerStreamRequest(path, encode, decode, {}, metadata, options);
  try {
    for await (const message of stream) yield (message as Messages['SnapshotResponse']).blob;
  } catch (error) {
    throw new EtcdError(error as ServiceError);
  } finally {
    stream.cancel();
  }
}
