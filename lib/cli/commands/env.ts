import { mkdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { ClientCredentials } from '../../etcd/certificates';
import { endpointOf } from '../../model/layout';
import { shellWord } from '../../model/shell';
import { writeWholeFile } from '../../os/files';
import { findCluster } from '../cluster/find';
import { Context } from '../context';
import { onCluster } from '../input/options';

export function envCommand(): Command {
  return onCluster(new Command('env'))
    .summary('set a shell up for etcdctl')
    .description(
      "Save the client certificate, and print the variables that point etcdctl and cdk-etcd's own commands at the cluster.",
    )
    .option('--directory <path>', 'where the certificate and its key go (default: ~/.cdk-etcd/<DNS name>)')
    .action(async (stack: string, options: { directory?: string }, command: Command) => {
      const context = new Context(command);
      const { spec } = await findCluster(context, stack);
      const { credentialsArn } = spec.authorities;
      if (!credentialsArn) throw new Error('The spec names no client secret. Deploy the stack again.');
      const pems = await context.secrets.read(credentialsArn, ClientCredentials);
      const directory = resolve(options.directory ?? join(homedir(), '.cdk-etcd', spec.dnsName));
      await mkdir(directory, { recursive: true, mode: 0o700 });
      const save = async (name: 'ca' | 'cert' | 'key'): Promise<string> => {
        const path = join(directory, `${name}.pem`);
        await writeWholeFile(path, pems[name]);
        return path;
      };
      const variables = {
        ETCDCTL_ENDPOINTS: endpointOf(spec),
        ETCDCTL_CACERT: await save('ca'),
        ETCDCTL_CERT: await save('cert'),
        ETCDCTL_KEY: await save('key'),
      };
      const lines = Object.entries(variables).map(([name, value]) => `export ${name}=${shellWord(value)}`);
      context.print(variables, () => lines.join('\n'));
    });
}
