import { Command } from 'commander';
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
  return new Command('cdk-etcd-agent')
    .description('The part of cdk-etcd that runs on a machine.')
    .enablePositionalOptions()
    .addCommand(heartbeatCommand())
    .addCommand(beatCommand())
    .addCommand(succeedCommand())
    .addCommand(failCommand())
    .addCommand(member);
}
