import { Command } from 'commander';
import { timeOption } from '../heartbeat/arguments';
import type { CredentialsFlags } from './credentials';
import { beatCommand, failCommand, heartbeatCommand, succeedCommand } from './heartbeat-commands';

export function agentProgram(): Command {
  const member = new Command('member')
    .description("run this machine's etcd member; an EtcdCluster's user data starts this")
    .requiredOption('--config <file>', "the member's identity, as the user data wrote it")
    .action(async ({ config }: { config: string }) => {
      // Loaded here, so that the agent's other commands do not pay for gRPC and the EC2 client.
      const { memberMain } = await import('./member-main');
      await memberMain(config);
    });
  const word = (text: string, earlier: string[] = []): string[] => [...earlier, text];
  const credentials = new Command('credentials')
    .description("keep a client's credentials in files; installOn() starts this")
    .requiredOption('--secret <arn>', "the client's secret")
    .requiredOption('--directory <path>', 'where the files go')
    .option('--owner <user>', 'who can read them')
    .option('--on-ca-change <word>', 'a command to run when ca.pem has changed: give this for each of its words', word)
    .option('--on-change <word>', 'the same, for any of the files', word)
    .addOption(timeOption('--every', 'the longest time between two looks at the secret', '30s'))
    .option('--once', 'exit once the files are there')
    .action(async (flags: CredentialsFlags) => {
      const { keepCredentials } = await import('./credentials');
      await keepCredentials(flags);
    });
  return new Command('cdk-etcd-agent')
    .description('The part of cdk-etcd that runs on a machine.')
    .enablePositionalOptions()
    .addCommand(heartbeatCommand())
    .addCommand(beatCommand())
    .addCommand(succeedCommand())
    .addCommand(failCommand())
    .addCommand(credentials)
    .addCommand(member);
}
