import type { EtcdCommand } from '../host';

export const ETCD_UNIT = 'cdk-etcd-server.service';
export const ETCD_USER = 'cdk-etcd';

/** systemd expands `%` everywhere and `$` in commands, even inside quotes. */
function quote(text: string): string {
  return JSON.stringify(text).replaceAll('%', '%%');
}

/** It has no [Install] section: after a boot the agent starts it, once it has checked the volume. */
export function etcdUnit({ binary, args, env }: EtcdCommand, mountPoint: string): string {
  const command = [binary, ...args].map((word) => quote(word).replaceAll('$', '$$$$')).join(' \\\n  ');
  return [
    '[Unit]',
    'Description=etcd, run by cdk-etcd-agent',
    // Stopped while the network is still up, a leader hands over instead of vanishing.
    'After=network-online.target',
    `RequiresMountsFor=${mountPoint}`,
    'StartLimitIntervalSec=0',
    '',
    '[Service]',
    // Not "notify": etcd reports ready only once it has quorum, and the agent must be free to help it get there.
    'Type=exec',
    `ExecStart=${command}`,
    ...Object.entries(env).map(([name, value]) => `Environment=${quote(`${name}=${value}`)}`),
    `User=${ETCD_USER}`,
    // A member that was removed from the cluster exits with 0, and must stay down.
    'Restart=on-failure',
    'RestartSec=2',
    'TimeoutStopSec=30',
    'LimitNOFILE=65536',
    'OOMScoreAdjust=-900',
    'NoNewPrivileges=yes',
    'ProtectSystem=strict',
    'ProtectHome=yes',
    'PrivateTmp=yes',
    `ReadWritePaths=${mountPoint}`,
    // Instance metadata hands out a role that can read the CA keys.
    'IPAddressDeny=link-local',
    '',
  ].join('\n');
}
