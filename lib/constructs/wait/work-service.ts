import { Annotations, CfnResource, Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { shellWord } from '../../model/shell';
import { AGENT_COMMAND, shellArgument, writeLines } from '../common/agent-script';

/** Shell commands that run `command` under the agent as a service, because user data does not survive a reboot. */
export function workServiceCommands(name: string, workerAddress: string, command: readonly string[]): string[] {
  const script = `/opt/cdk-etcd/${name}.sh`;
  const service = `cdk-etcd-work-${name}.service`;
  const options = `--wait ${shellWord(workerAddress)} --once /var/lib/cdk-etcd/${name}.json`;
  return [
    // In a script, where only the shell's quoting applies. A unit would also expand % and $.
    writeLines(script, [
      '#!/bin/sh',
      `exec ${AGENT_COMMAND} heartbeat ${options} -- ${command.map(shellArgument).join(' ')}`,
    ]),
    writeLines(`/etc/systemd/system/${service}`, [
      '[Unit]',
      'Wants=network-online.target',
      'After=network-online.target',
      '[Service]',
      'User=root',
      `ExecStart=/bin/sh ${script}`,
      // The agent hears of a shutdown first, so it does not take the command's death for a failure.
      'KillMode=mixed',
      // The agent outlives a command that runs out of memory, and reports it.
      'OOMPolicy=continue',
      'RemainAfterExit=yes',
      '[Install]',
      'WantedBy=multi-user.target',
    ]),
    'systemctl daemon-reload',
    `systemctl enable --now --no-block ${service}`,
  ];
}

/** What the machine lacks for new user data to be run, if anything. */
function missingReplacement(resource: CfnResource): string | undefined {
  if (resource.cfnResourceType === 'AWS::EC2::Instance') {
    const stack = Stack.of(resource);
    const hashesUserData = stack.resolve(resource.logicalId) !== stack.getLogicalId(resource);
    return hashesUserData ? undefined : 'userDataCausesReplacement: true';
  }
  if (resource.cfnResourceType !== 'AWS::AutoScaling::AutoScalingGroup') return undefined;
  const policies = Object.entries(resource.cfnOptions.updatePolicy ?? {});
  const replaces = policies.some(([name, policy]) => policy && name !== 'autoScalingScheduledAction');
  return replaces ? undefined : 'updatePolicy: UpdatePolicy.rollingUpdate()';
}

/** Only a warning, since replacing a machine that may hold data is for its owner to choose. */
export function warnUnlessReplaced(machine: IConstruct): void {
  const validate = (): string[] => {
    const resource = machine.node.defaultChild;
    const missing = CfnResource.isCfnResource(resource) && missingReplacement(resource);
    if (missing) {
      Annotations.of(machine).addWarningV2(
        'cdk-etcd:workerNotReplaced',
        `User data runs only on a new machine, so when the wait's inputs change no worker would start. Set ${missing}.`,
      );
    }
    return [];
  };
  // Not now: resolving a logical id this early would freeze lazy values in the user data.
  machine.node.addValidation({ validate });
}
