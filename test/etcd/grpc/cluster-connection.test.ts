import { promisify } from 'node:util';
import { Server, ServerCredentials, status, type sendUnaryData } from '@grpc/grpc-js';
import { ClusterConnection } from '../../../lib/etcd/grpc/cluster-connection';
import { DATA_METHODS } from '../../../lib/etcd/grpc/data-protocol';
import { PermanentError } from '../../../lib/model/errors';

/** A range's answer that has only a header, with the cluster id 7. */
const FROM_CLUSTER_7 = Buffer.of(0x0a, 0x02, 0x08, 0x07);

/** Greets two members, of which the first refuses. It is played, since no one version of etcd gives every refusal. */
async function idDespite(refusal: { code: status; details: string }): Promise<string> {
  const server = new Server();
  const same = (bytes: Buffer) => bytes;
  let calls = 0;
  const answer = (_: unknown, reply: sendUnaryData<Buffer>) => reply(calls++ === 0 ? refusal : null, FROM_CLUSTER_7);
  server.register(DATA_METHODS.range.path, answer, same, same, 'unary');
  const port = await promisify(server.bindAsync.bind(server))('127.0.0.1:0', ServerCredentials.createInsecure());
  const target = { url: `http://127.0.0.1:${port}` };
  const cluster = new ClusterConnection([target, target], { name: 'the source' });
  try {
    return await cluster.id();
  } finally {
    cluster.close();
    server.forceShutdown();
  }
}

// The codes and texts are those of etcd's api/v3rpc/rpctypes/error.go and server/lease/lessor.go.
test.each([
  ['etcdserver: rpc not supported for learner', status.FAILED_PRECONDITION],
  ['etcdserver: not capable', status.FAILED_PRECONDITION],
  ['not a primary lessor', status.UNKNOWN],
  ['auth: revision in header is old', status.UNKNOWN],
  ['context canceled', status.UNKNOWN],
])('another member is asked after "%s"', async (details, code) => {
  expect(await idDespite({ code, details })).toBe('7');
});

test('no other member is asked after a refusal that all would give', async () => {
  const refusal = { code: status.PERMISSION_DENIED, details: 'etcdserver: permission denied' };
  await expect(idDespite(refusal)).rejects.toThrow(PermanentError);
});
