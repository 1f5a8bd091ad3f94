import type { Versions } from '../../etcd/http/versions';
import type { Situation } from '../../model/agent/decide/situation';
import type { Task } from '../../model/agent/decide/step';
import { messageOf, PermanentError } from '../../model/errors';
import { isLoweredTo, isStoredAs } from '../../model/upgrades/downgrade';
import { minorOf } from '../../model/upgrades/version';
import { describeDivergence } from '../../model/upkeep/divergence';
import { etcdCommand } from '../etcd-command';
import type { Node } from '../node';
import { compare } from './compare';
import { withOwnEtcd } from './tools';

const STORAGE_PATIENCE_MS = 60_000;

/** All that can be checked before anything stops. A `PermanentError` ends the roll, and any other is tried again. */
export async function prepareRoll(
  node: Node,
  task: Extract<Task, { kind: 'prepareRoll' }>,
  signal: AbortSignal,
): Promise<void> {
  const { installation, state, etcd, self, volume } = node;
  for (const config of task.configs) {
    signal.throwIfAborted();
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
      .tool(task.running, signal)
      .checkV2Store(volume.dataDirectory)
      .catch((cause: unknown) => {
        const isLeftover = /custom (v2 )?content/.test(messageOf(cause));
        throw new PermanentError(isLeftover ? 'v2 keys are left, and 3.6 would not start' : 'the v2 check failed', {
          cause,
        });
      });
  }
}

export async function compareHashes(node: Node, situation: Situation, signal: AbortSignal): Promise<void> {
  const divergence = await compare(node, situation, signal);
  if (divergence) throw new PermanentError(describeDivergence(divergence, situation.members ?? []));
}

/** It returns once a member may start on the older minor. */
export async function enableDowngrade(
  node: Node,
  { members = [] }: Situation,
  version: string,
  signal: AbortSignal,
): Promise<void> {
  const { etcd, clock } = node;
  const minor = minorOf(version);
  const allVersions = (): Promise<Versions[]> => Promise.all(members.map(({ address }) => etcd.versions(address)));
  await withOwnEtcd(node, signal, (own) => own.downgrade('enable', `3.${minor}`)).catch(async (cause: unknown) => {
    if (isLoweredTo(minor, await allVersions()) || /in progress/.test(messageOf(cause))) return;
    throw /invalid|wrong/.test(messageOf(cause)) ? new PermanentError('etcd refuses the downgrade', { cause }) : cause;
  });
  const giveUpAtMs = clock.now().steadyMs + STORAGE_PATIENCE_MS;
  for (; clock.now().steadyMs < giveUpAtMs && !signal.aborted; await clock.sleep(500, signal)) {
    if (isStoredAs(minor, await allVersions())) return;
  }
  throw new Error(`the members have yet to store their data as 3.${minor} does`);
}

export async function cancelDowngrade(node: Node, signal: AbortSignal): Promise<void> {
  await withOwnEtcd(node, signal, (own) => own.downgrade('cancel')).catch((error: unknown) => {
    if (!/no inflight downgrade/.test(messageOf(error))) throw error;
  });
}
