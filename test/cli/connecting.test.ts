// The bundled CLI, against servers of the test's own on loopback.
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { createServer, type AddressInfo, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { readTargets, withEtcdOptions } from '../../lib/cli/input/etcd-options';
import { Connection, type Target } from '../../lib/etcd/grpc/connection';
import { METHODS } from '../../lib/etcd/grpc/protocol';
import { opensslCertificate } from '../support/openssl-ca';
import { cdkEtcd } from '../support/run';

const home = mkdtempSync(join(tmpdir(), 'connecting-'));
const servers: Server[] = [];
afterAll(() => {
  for (const server of servers) server.close();
  rmSync(home, { recursive: true });
});

async function listen(server: Server): Promise<string> {
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describe("etcd's certificate", () => {
  const ca = opensslCertificate('a CA');
  const [folder, file] = [join(home, 'cas'), join(home, 'cas', 'ca.pem')];
  mkdirSync(folder);
  writeFileSync(join(folder, 'bad.pem'), '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n');
  writeFileSync(file, ca.cert);

  /** It refuses each call with a word that only a client which trusts it can hear. */
  async function serve(kind: 'p256' | 'weakRsa'): Promise<string> {
    const leaf = opensslCertificate('etcd', { kind, parent: ca, extensions: ['subjectAltName=IP:127.0.0.1'] });
    const server = createSecureServer({ ...leaf, ciphers: 'DEFAULT:@SECLEVEL=1' }, (_, response) => {
      response.stream.respond({ 'grpc-status': '7', 'grpc-message': 'trusted' }, { endStream: true });
    });
    return `https://${await listen(server)}`;
  }

  test.each([
    [{ SSL_CERT_FILE: file }, 'trusted'],
    [{ SSL_CERT_DIR: `${home}/none:${folder}` }, 'trusted'],
    [{ NODE_EXTRA_CA_CERTS: file }, 'trusted'],
    [{}, 'unable to get local issuer'],
  ])('without --cacert and with %j: %s', async (env, word) => {
    const args = ['--endpoints', await serve('p256'), '--to', join(home, 'out'), '--no-encryption'];
    const { stderr } = await cdkEtcd({ AWS_EC2_METADATA_DISABLED: 'true', ...env }, 'snapshot', 'save', ...args);
    expect(stderr).toContain(word);
  });

  test('may have a short key only if a user names that etcd', async () => {
    const url = await serve('weakRsa');
    const answer = async (target: Target) => {
      const connection = new Connection(target);
      return connection
        .call(METHODS.status, {}, 10_000)
        .catch(String)
        .finally(() => connection.close());
    };
    const [named] = await readTargets(withEtcdOptions(new Command()).parse(['--cacert', file], { from: 'user' }), url);

    expect(await answer(named!)).toContain('trusted');
    expect(await answer({ url, tls: { ca: ca.cert } })).toContain('too weak');
  });
});

const awsAt = (url: string) => ({
  ...{ AWS_REGION: 'us-east-1', AWS_ACCESS_KEY_ID: 'a', AWS_SECRET_ACCESS_KEY: 'b' },
  ...{ AWS_EC2_METADATA_DISABLED: 'true', AWS_ENDPOINT_URL: url },
});

test('a call that AWS never answers says so, and what to check', async () => {
  const host = await listen(createServer((socket) => socket.on('error', () => undefined).resume()));

  const { code, stderr } = await cdkEtcd(awsAt(`http://${host}`), 'status', 'Etcd');

  expect([code, stderr]).toEqual([1, expect.stringContaining('AWS did not answer in time. Check the network')]);
});

test.each([
  ['https', 407, 'it answered 407 Proxy Authentication Required', 1],
  ['https', 403, 'it answered 403 Forbidden', 1],
  ['https', 503, 'it answered 503 Service Unavailable', 3],
  ['https', undefined, 'connect ECONNREFUSED', 0],
  ['https', 'nothing', 'it gave no answer', 1],
  ['http', 407, 'it answered 407 Proxy Authentication Required', 1],
  ['http', undefined, 'connect ECONNREFUSED', 0],
])('a proxy for %s that answers %s is named, without its login', async (scheme, status, cause, tries) => {
  let asked = 0;
  const proxy = createServer((socket) => {
    asked++;
    socket.on('error', () => undefined);
    if (status === 'nothing') socket.resume();
    else socket.once('data', () => socket.end(`HTTP/1.1 ${status} No\r\nContent-Length: 0\r\n\r\n`));
  });
  const host = await listen(proxy);
  if (!status) proxy.close();
  const variable = `${scheme.toUpperCase()}_PROXY`;
  const env = {
    ...awsAt(`${scheme}://${host}`),
    no_proxy: '',
    [variable.toLowerCase()]: `http://someone:secret@${host}`,
  };

  const { code, stderr } = await cdkEtcd(env, 'status', 'Etcd');

  expect(stderr).toContain(`the proxy ${host}, which ${variable} names: ${cause}`);
  expect(stderr).not.toMatch(/someone|secret/);
  expect([code, asked]).toEqual([1, tries]);
});
