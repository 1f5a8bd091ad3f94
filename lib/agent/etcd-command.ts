import { etcdFlags, REPLAY_ENVIRONMENT, type EtcdLaunch } from '../etcd/programs/flags';
import type { EtcdConfig } from '../model/machine/volume-note';
import type { EtcdCommand } from './host';
import type { Node } from './node';

export function etcdCommand(
  node: Node,
  config: EtcdConfig,
  start: Pick<EtcdLaunch, 'bootstrap' | 'revocationList'> = {},
): EtcdCommand {
  const { self, volume, tls, installation } = node;
  const { name, address } = self;
  const files = { dataDirectory: volume.dataDirectory, serverTls: tls.files('server'), peerTls: tls.files('peer') };
  const { binary, env } = installation.server(config.version);
  return {
    binary,
    env: { ...env, ...(config.takesReplay && REPLAY_ENVIRONMENT) },
    args: etcdFlags({ name, address, ...files, config, ...start }),
  };
}

/** Whether two command lines have etcd listen on, and advertise, the same addresses. */
export function haveSameAddresses(one: readonly string[], other: readonly string[]): boolean {
  const addresses = (args: readonly string[]): string =>
    args
      .filter((arg) => /^--(listen-(peer|client)|advertise-client)-urls=/.test(arg))
      .sort()
      .join(' ');
  return addresses(one) === addresses(other);
}
