// A cdk-etcd encryption provider for Vault's transit engine. See docs/encryption.md.
//
//   VAULT_ADDR            the server
//   VAULT_TRANSIT_KEY     the key's name
//   VAULT_TRANSIT_MOUNT   where the engine is mounted, if not at transit
//   VAULT_NAMESPACE       if there is one
//   VAULT_TOKEN           a token, on an operator's machine; or
//   VAULT_TOKEN_SECRET    on a member, the ARN of a Secrets Manager secret that holds one
import { Buffer } from 'node:buffer';
import { execFileSync } from 'node:child_process';
import { buffer } from 'node:stream/consumers';

const { env } = process;

function required(name) {
  if (!env[name]) throw new Error(`${name} is not set`);
  return env[name].trim();
}

function token() {
  if (env.VAULT_TOKEN || !env.VAULT_TOKEN_SECRET) return required('VAULT_TOKEN');
  const arn = required('VAULT_TOKEN_SECRET');
  const get = ['secretsmanager', 'get-secret-value', '--secret-id', arn, '--region', arn.split(':')[3]];
  return execFileSync('aws', [...get, '--query', 'SecretString', '--output', 'text'], { encoding: 'utf8' }).trim();
}

async function transit(operation, body) {
  const path = [env.VAULT_TRANSIT_MOUNT ?? 'transit', operation, encodeURIComponent(required('VAULT_TRANSIT_KEY'))];
  const response = await fetch(`${required('VAULT_ADDR').replace(/\/+$/, '')}/v1/${path.join('/')}`, {
    method: 'POST',
    headers: { 'X-Vault-Token': token(), ...(env.VAULT_NAMESPACE && { 'X-Vault-Namespace': env.VAULT_NAMESPACE }) },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`Vault answered ${response.status}: ${(await response.text()).trim()}`);
  return (await response.json()).data;
}

const actions = {
  wrap: async (fileKey) => (await transit('encrypt', { plaintext: fileKey.toString('base64') })).ciphertext,
  unwrap: async (wrapped) => {
    const { plaintext } = await transit('decrypt', { ciphertext: wrapped.toString() });
    return Buffer.from(plaintext, 'base64');
  },
};

try {
  const action = actions[process.argv[2]];
  if (!action) throw new Error('give wrap or unwrap');
  process.stdout.write(await action(await buffer(process.stdin)));
} catch (error) {
  console.error([error.message, error.cause?.message].filter(Boolean).join(': '));
  process.exitCode = 1;
}
