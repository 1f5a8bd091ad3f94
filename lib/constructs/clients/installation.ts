import { createHash } from 'node:crypto';
import { Token } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { AGENT_COMMAND, installAgentCommands, shellArgument, writeLines } from '../common/agent-script';
import { invalid, oversizedUserData } from '../common/validation';
import type { ClientMachine, InstallOptions } from './client-options';

/** The directories that each user data fills. */
const filled = new WeakMap<object, string[]>();

export function installCredentials(
  client: Construct,
  secretArn: string,
  machine: ClientMachine,
  { directory: typed, owner, onCaChange, onChange }: InstallOptions,
): void {
  const { userData, role } = machine;
  if (userData.render().startsWith('<powershell>')) {
    throw invalid(client, "the machine's user data", 'PowerShell', 'Use a Linux image.');
  }
  const directory = typed.trim().replace(/\/+$/, '');
  if (Token.isUnresolved(directory) || !directory.startsWith('/')) {
    throw invalid(client, 'directory', typed, "Give a full path, such as '/etc/etcd-client'.");
  }
  const earlier = filled.get(userData) ?? [];
  if (earlier.includes(directory))
    throw invalid(client, 'directory', typed, 'A client is there already. Give each its own.');
  filled.set(userData, [...earlier, directory]);

  const words = ['--secret', secretArn, '--directory', directory, ...(owner ? ['--owner', owner.trim()] : [])];
  for (const [prop, flag, command] of [
    ['onCaChange', '--on-ca-change', onCaChange],
    ['onChange', '--on-change', onChange],
  ] as const) {
    if (command && (!Array.isArray(command) || !command[0]?.trim()))
      throw invalid(
        client,
        prop,
        JSON.stringify(command),
        "Give a program and its arguments: ['systemctl', 'restart', 'app'].",
      );
    for (const word of command ?? []) words.push(flag, word);
  }
  const name = `cdk-etcd-credentials-${createHash('sha256').update(directory).digest('hex').slice(0, 8)}`;
  const script = `/opt/cdk-etcd/${name}.sh`;
  // The agent's asset must be of the machine's stack, or that would need one more export.
  const scope = [machine, role].find((each) => Construct.isConstruct(each)) ?? client;
  if (earlier.length === 0) {
    userData.addCommands(...installAgentCommands(scope, { machine: role }));
    client.node.addValidation({ validate: () => oversizedUserData(userData) });
  }
  userData.addCommands(
    writeLines(script, ['#!/bin/sh', `exec ${AGENT_COMMAND} credentials ${words.map(shellArgument).join(' ')} "$@"`]),
    `sh ${script} --once`,
    writeLines(`/etc/systemd/system/${name}.service`, [
      '[Unit]',
      'Wants=network-online.target',
      'After=network-online.target',
      'StartLimitIntervalSec=0',
      '[Service]',
      `ExecStart=/bin/sh ${script}`,
      'Restart=always',
      'RestartSec=5',
      '[Install]',
      'WantedBy=multi-user.target',
    ]),
    'systemctl daemon-reload',
    `systemctl enable --now --no-block ${name}.service`,
  );
}
