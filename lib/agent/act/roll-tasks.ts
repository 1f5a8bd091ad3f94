import { setTimeout as sleep } from 'node:timers/promises';
import { compareMembers } from '../../etcd/compare-members';
import { readVersions, type Versions } from '../../etcd/http/versions';
import type { EtcdMember } from '../../model/agent/decide/observation';
import type { Task } from '../../model/agent/decide/step';
import { messageOf, PermanentError } from '../../model/errors';
import { minorOf } from '../../model/upgrades/version';
import { describeDivergence } from '../../model/upkeep/divergence';
import type { Node } from '../node';
import { withClients } from '../observe/with-clients';
import { etcdCommand } from './etcd-command';

const STORAGE_PATIENCE_MS = 60_000;

/** All that can be checked before anything stops. A `PermanentError` ends the roll, and any other is tried again. */
export async function prepareRoll(node: Node, task: Extract<Task, { kind: 'prepareRoll' }>): Promise<void> {
  const { installation, state, etcd, self, volume } = node;
  for (const config of task.configs) {
    const { version } = config;
    const release = task.releases.find((each) => each.version === version);
    if (version !== task.running) {
      if (!release) throw new PermanentError(`no etcd ${version} for ${node.architecture}`);
      await installation.install(release, state.bucket).catch((cause: unknown) => {
        throw cause instanceof PermanentError ? new PermanentError(`cannot install etcd ${version}`, { cause }) : cause;
      });
    }
    await installation.checkFlags(version, etcdCommand(node, config).args);
  }
  if (task.needsAuthOff && (await etcd.client(self.address).isAuthEnabled())) {
    throw new PermanentError("run 'etcdctl auth disable' first: etcd cannot roll from 3.4 to 3.5 with auth on");
  }
  if (task.needsNoV2Keys) {
    await installation
      .tool(task.running)
      .checkV2Store(volume.dataDirectory)
      .catch((cause: unknown) => {
        const isLeftover = /custom (v2 )?content/.test(messageOf(cause));
        throw new PermanentError(isLeftover ? 'v2 keys are left, and 3.6 would not start' : 'the v2 check failed', {
          cause,
        });
      });
  }
}

export async function compareHashes(node: Node, members: readonly EtcdMember[]): Promise<void> {
  const divergence = await withClients(node, members, compareMembers);
  if (divergence) throw new PermanentError(describeDivergence(divergence, members));
}

/** Only once every member has rewritten its files for the older minor may one start on it. */
export async function enableDowngrade(node: Node, members: readonly EtcdMember[], version: string): Promise<void> {
  const minor = minorOf(version);
  await withClients(node, members, async (byId) => {
    const clients = [...byId.values()];
    const allVersions = (): Promise<Versions[]> =>
      Promise.all(clients.map(({ connection }) => readVersions(connection.target)));
    await clients[0]?.downgrade('enable', `3.${minor}`).catch(async (cause: unknown) => {
      // After an earlier try has lowered the cluster's version, etcd calls the same target invalid.
      const isLowered = (await allVersions()).some(({ etcdcluster }) => minorOf(etcdcluster) === minor);
      if (isLowered || /in progress/.test(messageOf(cause))) return;
      throw /invalid|wrong/.test(messageOf(cause))
        ? new PermanentError('etcd refuses the downgrade', { cause })
        : cause;
    });
    for (const giveUpAt = Date.now() + STORAGE_PATIENCE_MS; Date.now() < giveUpAt; await sleep(500)) {
      const versions = await allVersions();
      if (versions.every(({ storage }) => storage !== undefined && minorOf(storage) === minor)) return;
    }
    throw new Error(`the members have yet to store their data as 3.${minor} does`);
  });
}

export async function cancelDowngrade({ etcd, self }: Node): Promise<void> {
  await etcd
    .client(self.address)
    .downgrade('cancel')
    .catch((error: unknown) => {
      if (!/no inflight downgrade/.test(messageOf(error))) throw error;
    });
}
