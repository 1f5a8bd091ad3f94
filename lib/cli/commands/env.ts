import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { IssuedSecret } from '../../model/clients/config';
import { endpointOf } from '../../model/layout';
import { shellWord } from '../../model/shell';
import type { Spec } from '../../model/state/spec';
import { CREDENTIAL_FILES, saveCredentials } from '../../os/credential-files';
import { findCluster } from '../cluster/find';
import { Context } from '../context';
import { onCluster } from '../input/options';

export function envCommand(): Command {
  return onCluster(new Command('env'))
    .summary('set a shell up for etcdctl')
    .description(
      "Save a client's certificate, and print the variables that point etcdctl and cdk-etcd's own commands at the cluster.",
    )
    .option('--client <name>', 'act as this named client (default: the shared one)')
    .option('--directory <path>', 'where the certificate and its key go (default: ~/.cdk-etcd/<DNS name>)')
    .action(async (stack: string, options: { client?: string; directory?: string }, command: Command) => {
      const context = new Context(command);
      const { spec } = await findCluster(context, stack);
      const name = options.client?.trim();
      const secret = await context.secrets.read(secretArnOf(spec, name), IssuedSecret);
      const directory = resolve(options.directory ?? join(homedir(), '.cdk-etcd', spec.dnsName, name ?? ''));
      await saveCredentials(directory, secret);
      const file = (field: keyof typeof CREDENTIAL_FILES): string => join(directory, CREDENTIAL_FILES[field]);
      const variables = {
        ETCDCTL_ENDPOINTS: endpointOf(spec),
        ETCDCTL_CACERT: file('ca'),
        ETCDCTL_CERT: file('cert'),
        ETCDCTL_KEY: file('key'),
        CDK_ETCD_ENDPOINTS: spec.members.map(({ address }) => endpointOf({ dnsName: address })).join(','),
      };
      const lines = Object.entries(variables).map(([variable, value]) => `export ${variable}=${shellWord(value)}`);
      const { username } = secret;
      // The password stays off the screen. A login that an earlier command left would override the certificate's name.
      const login = username
        ? [
            `export ETCDCTL_USER=${shellWord(username)}`,
            `export ETCDCTL_PASSWORD="$(cat ${shellWord(file('password'))})"`,
          ]
        : spec.clients
          ? ['unset ETCDCTL_USER ETCDCTL_PASSWORD']
          : [];
      const ofLogin = username && { ETCDCTL_USER: username, CDK_ETCD_PASSWORD_FILE: file('password') };
      context.print({ ...variables, ...ofLogin }, () => [...lines, ...login].join('\n'));
    });
}

function secretArnOf({ authorities, clients }: Spec, name: string | undefined): string {
  const named = [...(clients?.named ?? []), ...(clients?.guests ?? [])];
  const shared = clients?.shared === 'off' ? undefined : authorities.credentialsArn;
  const arn = name === undefined ? shared : named.find((client) => client.name === name)?.secretArn;
  if (arn) return arn;
  const lack = name === undefined ? 'The shared client is off' : `There is no client named '${name}'`;
  const names = named.map((client) => client.name).join(', ');
  throw new Error(`${lack}. ${names ? `Give --client one of: ${names}.` : 'Add one with addClient().'}`);
}
