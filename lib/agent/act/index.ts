import { mkdir } from 'node:fs/promises';
import type { EtcdClient } from '../../etcd/client';
import type { Observation } from '../../model/agent/decide/observation';
import type { Step } from '../../model/agent/decide/step';
import { peerUrl } from '../../model/layout';
import type { Node } from '../node';
import { etcdCommand } from './etcd-command';
import { keepAccess } from './kept-access';
import type { LongSteps } from './long-steps';

export interface Grounds {
  readonly observation: Observation;
  readonly recordEtag?: string;
  readonly longSteps: LongSteps;
}

/** Carries out one step. If the step is under way but not done, it says what is still missing. */
export async function act(node: Node, step: Step, grounds: Grounds): Promise<string | void> {
  const { observation, recordEtag, longSteps } = grounds;
  const { host, volume } = node;
  switch (step.kind) {
    case 'idle':
    case 'wait':
    case 'blocked':
      return;
    case 'attachInterface':
      return node.instance.attachInterface(step.interfaceId);
    case 'attachVolume':
      return node.instance.attachVolume(step.volumeId);
    case 'formatVolume':
      return host.formatVolume(step.volumeId);
    case 'mountVolume':
      return host.mountVolume(step.volumeId);
    case 'growVolume':
      return host.growVolume(step.volumeId);
    case 'remember':
      return volume.amendNote({ spec: step.spec, record: step.record });
    case 'installEtcd':
      return node.installation.install(step.release, node.state.bucket);
    case 'issueCertificates':
      return node.tls.issue(step, node.secrets);
    case 'startEtcd':
      return startEtcd(node, step);
    case 'stopEtcd':
      return host.stopEtcd();
    case 'setDataAside':
      return volume.setDataAside(step);
    case 'writeRecord': {
      const written = recordEtag !== undefined && (await node.state.replaceRecord(step.record, recordEtag));
      return written ? undefined : 'another member wrote first';
    }
    case 'answer':
      return volume.amendNote({ answer: step.answer });
    case 'takeSnapshot':
    case 'closeCluster':
    case 'prepareRoll':
    case 'rehearseUpgrade':
    case 'compareHashes':
    case 'enableDowngrade':
    case 'cancelDowngrade':
      return longSteps.perform(step, observation);
    case 'stage':
      return longSteps.stage(step);
    case 'discardStaged':
      return longSteps.discardStaged();
    case 'keepAccess':
      return keepAccess(node, step.access);
    case 'adoptStaged':
      return volume.adoptStaged(step.token);
    case 'disarmAlarms':
      return node.etcd.client(node.self.address).disarm(step.only);
    case 'compact':
      return longSteps.compact(step.revision);
    case 'defragment':
      return longSteps.defragment();
    case 'discardSetAside':
      return volume.discardSetAside(step.directory);
    case 'uninstallEtcd':
      return node.installation.uninstall(step.version);
    case 'addLearner':
      return voter(node, observation).addLearner(peerUrl(node.self.address));
    case 'promoteLearner':
      return voter(node, observation).promote(step.memberId);
    case 'updatePeerUrl':
      return voter(node, observation).updatePeerUrl(step.memberId, peerUrl(node.self.address));
    case 'moveLeader':
      return voter(node, observation).moveLeader(step.toMemberId);
    case 'removeMember':
      return voter(node, observation, step.memberId).remove(step.memberId);
  }
}

/** The leader if possible: with auth on, some versions cannot pass a promotion on from a follower. */
function voter(node: Node, { members = [] }: Observation, exceptId?: string): EtcdClient {
  const healthy = members.filter((member) => member.healthy && member.id !== exceptId);
  const chosen = healthy.find((member) => member.isLeader) ?? healthy[0];
  if (!chosen) throw new Error('no healthy voter to ask');
  return node.etcd.client(chosen.address);
}

async function startEtcd(node: Node, { config, bootstrap }: Extract<Step, { kind: 'startEtcd' }>): Promise<void> {
  const { host, volume } = node;
  // A start that was cut short can leave a database with no log, and etcd would serve from it.
  if (bootstrap) await volume.setDataAside();
  await volume.amendNote({ started: config, ...(bootstrap && { dataToken: bootstrap.token }) });
  await mkdir(volume.dataDirectory, { recursive: true, mode: 0o700 });
  // The user's id can differ from one machine to the next.
  await host.giveToEtcd(volume.dataDirectory);
  await host.giveToEtcd(volume.tlsDirectory);
  await host.startEtcd(etcdCommand(node, config, bootstrap));
}
