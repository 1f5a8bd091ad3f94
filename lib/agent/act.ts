import type { EtcdClient } from '../etcd/client';
import type { EtcdMember } from '../model/agent/decide/observation';
import type { ShortStep, Step } from '../model/agent/decide/step';
import { voterToAsk } from '../model/agent/etcd-view';
import { peerUrl } from '../model/layout';
import { etcdCommand } from './etcd-command';
import type { Node } from './node';

/** Once the quorum has gone, etcd would wait seven seconds for calls that cannot end. It commits to its file ten times a second. */
const LAST_COMMIT_MS = 500;

/** What the round had read. */
export interface Grounds {
  readonly members?: readonly EtcdMember[];
  readonly recordEtag?: string;
}

/** Carries out one step. If the step is under way but not done, it says what is still missing. */
export async function act(node: Node, step: ShortStep, { members = [], recordEtag }: Grounds): Promise<string | void> {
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
      return host.stopEtcd(step.isOneOfAll ? LAST_COMMIT_MS : undefined);
    case 'killEtcd':
      return host.killEtcd();
    case 'setDataAside':
      return volume.setDataAside(step);
    case 'writeRecord': {
      const written = recordEtag !== undefined && (await node.state.replaceRecord(step.record, recordEtag));
      return written ? undefined : 'another member wrote first';
    }
    case 'answer':
      return volume.amendNote({ answer: step.answer });
    case 'noteSuccessor':
      return volume.amendNote({ superseded: step.word });
    case 'keepAccess':
      return node.access.keep(step.access);
    case 'adoptStaged':
      return volume.adoptStaged(step.token);
    case 'disarmAlarms':
      return node.etcd.client(node.self.address).disarm(step.only);
    case 'discardSetAside':
      return volume.discardSetAside(step.directory);
    case 'uninstallEtcd':
      return node.installation.uninstall(step.version);
    case 'addLearner':
      return voter(node, members).addLearner(peerUrl(node.self.address));
    case 'promoteLearner':
      return voter(node, members).promote(step.memberId);
    case 'updatePeerUrl':
      return voter(node, members).updatePeerUrl(step.memberId, peerUrl(node.self.address));
    case 'moveLeader':
      return voter(node, members).moveLeader(step.toMemberId);
    case 'removeMember':
      return voter(node, members, step.memberId).remove(step.memberId);
  }
}

function voter(node: Node, members: readonly EtcdMember[], exceptId?: string): EtcdClient {
  const chosen = voterToAsk(members, exceptId);
  if (!chosen) throw new Error('no healthy voter to ask');
  return node.etcd.client(chosen.address);
}

async function startEtcd(node: Node, { config, bootstrap }: Extract<Step, { kind: 'startEtcd' }>): Promise<void> {
  const { host, volume } = node;
  // A start that was cut short can leave a database with no log, and etcd would serve from it.
  if (bootstrap) await volume.setDataAside();
  const { revocations } = node.tls;
  const revokedAtStart = await revocations.read();
  await volume.amendNote({ started: config, revokedAtStart, ...(bootstrap && { dataToken: bootstrap.token }) });
  await volume.makeDataDirectory();
  // The user's id can differ from one machine to the next.
  await host.giveToEtcd(volume.dataDirectory);
  await host.giveToEtcd(volume.tlsDirectory);
  await host.startEtcd(etcdCommand(node, config, { bootstrap, revocationList: revokedAtStart && revocations.path }));
}
