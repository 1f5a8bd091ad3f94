import type { Observation } from '../../lib/model/agent/decide/observation';
import type { Step } from '../../lib/model/agent/decide/step';
import { valueOf } from '../../lib/model/known';
import type { Agent } from './agent';
import type { Activity } from './clock';
import { EtcdCalls, Refusal } from './etcd-calls';
import { performTask, stage } from './long-steps';
import type { Sight } from './observe';
import { defragment } from './upkeep';

/** Carries a step out as the real agent does. Where that takes several writes, a crash can fall between them. */
export function* act(agent: Agent, step: Step, sight: Sight): Activity<string | void> {
  const { world, member, machine } = agent;
  const { etcd, store, invariants } = world;
  const { volume } = member;
  const { observation } = sight;
  switch (step.kind) {
    case 'attachInterface':
      return agent.callAws(() => void (machine.hasAddress = true));
    case 'attachVolume':
      if (volume.isGone) throw new Refusal('the volume does not exist');
      return agent.callAws(() => void (machine.hasVolume = true));
    case 'formatVolume':
      invariants.checkFormat(member, observation);
      volume.isFormatted = true;
      return;
    case 'mountVolume':
      machine.isMounted = true;
      return;
    case 'remember':
      return agent.amendNote({ spec: step.spec, record: step.record });
    case 'installEtcd':
      return agent.callAws(() => agent.install(step.release.version));
    case 'issueCertificates':
      return agent.callAws(() => void (volume.hasCertificates = true));
    case 'startEtcd':
      if (step.bootstrap) setDataAside(agent, sight);
      agent.amendNote({ started: step.config, ...(step.bootstrap && { dataToken: step.bootstrap.token }) });
      yield agent.betweenWrites();
      invariants.checkStart(member, step, sight);
      return etcd.start(member, step.config, step.bootstrap);
    case 'stopEtcd':
      invariants.checkStop(member, sight);
      return etcd.stop(member);
    case 'setDataAside':
      return setDataAside(agent, sight);
    case 'writeRecord':
      return agent.callAws(() => store.replaceRecord(step.record, valueOf(observation.record)))
        ? undefined
        : 'another member wrote first';
    case 'answer':
      return agent.amendNote({ answer: step.answer });
    case 'takeSnapshot':
    case 'prepareRoll':
    case 'rehearseUpgrade':
    case 'compareHashes':
    case 'enableDowngrade':
    case 'cancelDowngrade':
      return yield* performTask(agent, step, observation);
    case 'stage':
      return yield* stage(agent, step);
    case 'discardStaged':
      volume.staging = undefined;
      return;
    case 'adoptStaged':
      setDataAside(agent, sight);
      agent.amendNote({ dataToken: step.token });
      yield agent.betweenWrites();
      if (!volume.staging?.data) throw new Refusal('nothing is staged');
      volume.data = volume.staging.data;
      volume.staging.data = undefined;
      return;
    case 'disarmAlarms':
      return agent.call(() => new EtcdCalls(etcd, member.server).disarmAlarms());
    case 'defragment':
      return defragment(agent, sight);
    case 'uninstallEtcd':
      volume.installedVersions = volume.installedVersions.filter((version) => version !== step.version);
      return;
    case 'addLearner':
      return agent.call(() => voter(agent, observation).addLearner(world.freshId('id'), member.self.address));
    case 'promoteLearner':
      return agent.call(() => voter(agent, observation).promote(step.memberId));
    case 'moveLeader':
      return agent.call(() => voter(agent, observation).moveLeader(step.toMemberId));
    case 'removeMember':
      return agent.call(() => {
        const calls = voter(agent, observation, step.memberId);
        invariants.checkRemoval(member, step.memberId, sight);
        calls.remove(step.memberId);
      });
    default:
      throw new Error(`The simulator does not model the step ${step.kind}.`);
  }
}

function setDataAside({ world, member }: Agent, sight: Sight): void {
  world.invariants.checkSetAside(member, sight);
  member.volume.data = undefined;
}

function voter(agent: Agent, { members = [] }: Observation, exceptId?: string): EtcdCalls {
  const healthy = members.filter(({ healthy, id }) => healthy && id !== exceptId);
  const chosen = healthy.find(({ isLeader }) => isLeader) ?? healthy[0];
  return new EtcdCalls(agent.world.etcd, chosen && agent.serverAt(chosen.address));
}
