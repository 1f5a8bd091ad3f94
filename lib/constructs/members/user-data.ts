import { Lazy, Stack } from 'aws-cdk-lib';
import type { UserData } from 'aws-cdk-lib/aws-ec2';
import type { Construct } from 'constructs';
import type { BootConfig } from '../../model/machine/boot-config';
import { AGENT_COMMAND, installAgentCommands, writeLines, type AgentInstallation } from '../common/agent-script';

const CONFIG_PATH = '/etc/cdk-etcd/member.json';
/** EC2 takes 16 KiB, of which the agent's installation needs up to 4. */
const MOST_USER_DATA_BYTES = 12 * 1024;

const AGENT_UNIT = [
  '[Unit]',
  'Description=cdk-etcd agent',
  'Wants=network-online.target',
  'After=network-online.target',
  'StartLimitIntervalSec=0',
  '[Service]',
  `ExecStart=${AGENT_COMMAND} member --config ${CONFIG_PATH}`,
  'Restart=always',
  'RestartSec=2',
  // The agent speaks through systemd-notify. The default signal would dump its memory, keys and all.
  'WatchdogSec=60',
  'WatchdogSignal=SIGKILL',
  'NotifyAccess=all',
  '[Install]',
  'WantedBy=multi-user.target',
];

/** Runs once, so it only installs a service. Nothing of etcd's is in it: a change here replaces the machine. */
export function memberUserData(
  scope: Construct,
  config: BootConfig,
  installation: AgentInstallation,
  extra?: UserData,
): string {
  return [
    '#!/bin/bash',
    'set -euo pipefail',
    // In a subshell, so that their `exit`, traps and options end with them. Lazy, since commands may yet be added.
    ...(extra
      ? ['(', 'set +u +o pipefail', Lazy.string({ produce: () => extra.render().replaceAll('\r\n', '\n') }), ')']
      : []),
    ...installAgentCommands(scope, installation),
    'mkdir -p /etc/cdk-etcd',
    writeLines(CONFIG_PATH, [Stack.of(scope).toJsonString(config)]),
    writeLines('/etc/systemd/system/cdk-etcd-agent.service', AGENT_UNIT),
    'systemctl daemon-reload',
    'systemctl enable --now --no-block cdk-etcd-agent.service',
    '',
  ].join('\n');
}

/** What is wrong with a user's own commands. */
export function userDataErrors(userData?: UserData): string[] {
  const script = userData?.render() ?? '';
  if (/^(#!(?!.*\b(ba)?sh\b)|#cloud-config|<powershell>|Content-Type:)/.test(script)) {
    return ['userData is no shell script. Give UserData.forLinux(), with commands.'];
  }
  const bytes = Buffer.byteLength(script);
  return bytes > MOST_USER_DATA_BYTES
    ? [`userData has ${bytes} bytes. Give at most ${MOST_USER_DATA_BYTES}, and download the rest.`]
    : [];
}
