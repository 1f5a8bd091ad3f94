import { Fn, Stack, Token } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { WAIT_KEYS } from '../../model/layout';
import { shellWord } from '../../model/shell';
import { allow } from './allow';
import { agentAsset } from './bundles';

export const AGENT_COMMAND = '/usr/local/bin/cdk-etcd-agent';

/** A command that writes these lines to a file, with nothing in them expanded. */
export function writeLines(path: string, lines: readonly string[]): string {
  return `printf '%s\\n' ${lines.map(shellWord).join(' \\\n  ')} > ${shellWord(path)}`;
}

/** A token's value is unknown until the deploy and may hold a quote, so it travels encoded. */
export function shellArgument(text: string): string {
  return Token.isUnresolved(text) ? `"$(printf %s '${Fn.base64(text)}' | base64 -d)"` : shellWord(text);
}

export interface AgentInstallation {
  /** Whose role downloads the agent. */
  readonly machine: iam.IGrantable;
  /** The wait that should say why, if it fails while the agent cannot be installed, and the name to give in that reason. */
  readonly waitAddress?: string;
  readonly worker?: string;
}

/** Shell commands that install Node and the agent on Amazon Linux 2023. They keep trying until they have. */
export function installAgentCommands(scope: Construct, installation: AgentInstallation): string[] {
  const { machine, waitAddress, worker = 'cdk-etcd' } = installation;
  const agent = agentAsset(scope);
  // Not just this key: while an upgrade rolls or rolls back, machines also launch with the agent from before it.
  allow(machine, ['s3:GetObject'], [agent.bucket.arnForObjects('*.js')]);
  const { region } = Stack.of(scope);
  const copy = `aws s3 cp --region ${shellWord(region)} --only-show-errors`;
  const bundle = '/opt/cdk-etcd/agent.js';
  return [
    // The agent reports everything after this. Until it runs, only the shell can say what went wrong.
    waitAddress
      ? `cdk_etcd_report() { printf '%s' "$1" | ${copy} - ${shellWord(waitAddress + WAIT_KEYS.bootFailure)} || true; }`
      : `cdk_etcd_report() { printf '%s\\n' "$1" >&2; }`,
    'cdk_etcd_try() {',
    '  local task=$1 tries=0; shift',
    // The AWS CLI would fetch the machine's credentials through HTTP_PROXY. Whatever follows keeps its own setting.
    "  local -x NO_PROXY='*' no_proxy='*'",
    // It never gives up: user data runs only once, and Auto Scaling would keep a machine without an agent for ever.
    '  until "$@"; do',
    // Each time, since another machine that has recovered takes the report back.
    `    if (( ++tries >= 4 )); then cdk_etcd_report ${shellWord(worker)}": cannot $task"; fi`,
    '    sleep $(( tries < 4 ? tries * 3 : 30 ))',
    '  done',
    "  if (( tries >= 4 )); then cdk_etcd_report ' '; fi",
    '}',
    "command -v node-24 > /dev/null || cdk_etcd_try 'install nodejs24 with dnf' dnf install -y nodejs24",
    'mkdir -p /opt/cdk-etcd /usr/local/bin',
    `cdk_etcd_try 'download the agent' ${copy} ${shellWord(agent.s3ObjectUrl)} ${bundle}`,
    writeLines(AGENT_COMMAND, ['#!/bin/sh', `AWS_REGION=\${AWS_REGION:-${region}} exec node-24 ${bundle} "$@"`]),
    `chmod 755 ${AGENT_COMMAND}`,
  ];
}
