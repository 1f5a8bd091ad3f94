// Asks AWS, the machine and etcd. It changes nothing, and makes nothing of the answers.
import { exitReason } from '../etcd/programs/exit-reason';
import type { Disk } from '../model/agent/decide/observation';
import { mayBeginFence } from '../model/agent/decide/restore';
import { planOf, type Plan } from '../model/agent/decide/situation';
import { nextQuestion, withAnswer, type Answers, type Heard, type Subject } from '../model/agent/deploy-watch';
import { addressesToAsk, localAmong, needsAlarms, witnessesAmong, type EtcdReadings } from '../model/agent/etcd-view';
import { accessWantedFor, needsAuth, needsReports, volumesThatMayDepart } from '../model/agent/questions';
import type { Readings, StateReadings } from '../model/agent/readings';
import type { Memory } from '../model/agent/round';
import { isCrashing } from '../model/agent/sense';
import { ifItAnswers, lookUp, valueOf } from '../model/known';
import type { VolumeNote } from '../model/machine/volume-note';
import type { Spec } from '../model/state/spec';
import { etcdCommand, haveSameAddresses } from './etcd-command';
import type { Node } from './node';

/** It never throws. The tag is for the compare-and-swap that may follow. */
export async function readState(node: Node, memory: Memory): Promise<StateReadings & { recordEtag?: string }> {
  const { state } = node;
  const [spec, stored, request] = await Promise.all([
    lookUp(state.readSpec()),
    lookUp(state.readRecord()),
    lookUp(state.readRequest()),
  ]);
  const record = stored.state === 'present' ? { ...stored, value: stored.value.value } : stored;
  const heard = spec.state === 'present' ? await askOfDeploy(node, memory, spec.value) : memory.deploy.heard;
  return { spec, record, request, heard, recordEtag: valueOf(stored)?.etag };
}

async function askOfDeploy(node: Node, { deploy }: Memory, spec: Spec): Promise<Heard> {
  const { clock, self } = node;
  const beganMs = clock.now().steadyMs;
  let { heard } = deploy;
  for (let question; (question = nextQuestion(deploy, heard, spec, self.volumeId, beganMs));) {
    const answer = await lookUp(answerTo(node, spec, question.subject));
    heard = withAnswer(heard, question, answer, clock.now().steadyMs, clock.chance());
  }
  return heard;
}

async function answerTo(
  { stacks, waits }: Node,
  { stackId }: Spec,
  subject: Subject,
): Promise<Answers[keyof Answers] | undefined> {
  switch (subject.about) {
    case 'stack':
      return stacks.status(stackId);
    case 'resource':
      return stacks.resourceStatus(stackId, subject.logicalId);
    case 'attempt': {
      const attempt = await waits[subject.name].attempt();
      return attempt && { attempt, settled: (await waits[subject.name].outcome(attempt)) !== undefined };
    }
    case 'links':
      return waits[subject.name].stateOf(subject.attempt);
  }
}

/** All the rest, after the state. It throws if the machine cannot be looked at. */
export async function readMachine(
  node: Node,
  memory: Memory,
  state: StateReadings,
): Promise<Omit<Readings, keyof StateReadings | 'jobs'>> {
  const { self, host, architecture } = node;
  const [addressReady, volume] = await Promise.all([host.hasAddress(self.address), host.probeVolume(self.volumeId)]);
  const note = volume.state === 'mounted' ? await node.volume.readNote() : undefined;
  const plan = planOf(state, note);
  const [disk, departures = [], reports, stackStatus] = await Promise.all([
    note && readDisk(node, note, plan),
    plan && readDepartures(node, plan),
    plan && needsReports(plan, self, valueOf(state.request), memory.chores)
      ? ifItAnswers(node.state.readReports(plan.spec.members))
      : undefined,
    plan && mayBeginFence(valueOf(state.request), plan.record, self.volumeId)
      ? ifItAnswers(node.stacks.status(plan.spec.stackId))
      : undefined,
  ]);

  // etcd is asked last, so that what it says is newer than the claim in the record.
  const etcd = disk && plan ? await askEtcd(node, plan) : { answers: [] };
  const { args, ...unit } = await host.etcdState();
  const isDown = isCrashing(memory.sense, unit, localAmong(etcd.answers, self));
  const recipients = plan && disk && accessWantedFor(plan, self.volumeId, disk, unit);
  return {
    self,
    architecture,
    addressReady,
    volume,
    disk,
    departures,
    reports,
    stackStatus,
    etcd,
    unit,
    isMisaddressed: args && note?.started && !haveSameAddresses(args, etcdCommand(node, note.started).args),
    exitReason: isDown ? exitReason(await host.etcdOutput()) : undefined,
    access: recipients ? await node.access.offer(recipients) : undefined,
    isAuthOn: plan && disk && needsAuth(plan, disk) ? node.access.onDisk()?.enabled : undefined,
    freshToken: node.clock.freshToken(),
  };
}

async function readDisk({ volume, installation, tls }: Node, note: VolumeNote, plan: Plan | undefined): Promise<Disk> {
  const hasData = await volume.hasData();
  const { hasStaging, staged } = await volume.staging();
  const { setAside, freeBytes } = await volume.space();
  const installedVersions = await installation.versions();
  const certificates = plan ? await tls.judge(plan) : 'unusable';
  return { note, hasData, hasStaging, staged, setAside, freeBytes, installedVersions, certificates };
}

async function readDepartures({ state }: Node, plan: Plan): Promise<string[]> {
  const departures: string[] = [];
  for (const id of volumesThatMayDepart(plan)) if (await ifItAnswers(state.isDeparting(id))) departures.push(id);
  return departures;
}

async function askEtcd({ self, tls, etcd }: Node, plan: Plan): Promise<EtcdReadings> {
  const { spec, record } = plan;
  const credentials = await tls.read('agent');
  if (!credentials) return { answers: [] };
  etcd.useIdentity(spec.dnsName, credentials);
  const addresses = addressesToAsk(self, plan);
  let answers = await etcd.ask(addresses);
  const isSilent = !localAmong(answers, self) && answers.length > 0 && (await etcd.isSilent(self.address));
  // If it led, the others have held an election meanwhile.
  if (isSilent) answers = await etcd.ask(addresses.filter((address) => address !== self.address));
  const witnesses = witnessesAmong(answers, self, record);
  const alarms = needsAlarms(answers, self, record) ? await ifItAnswers(etcd.client(self.address).alarms()) : undefined;
  const versionAt = async (address: string): Promise<string | undefined> =>
    /^3\..*/.exec((await etcd.versions(address)).etcdcluster)?.[0];
  return {
    answers,
    isSilent,
    hasAlarms: alarms && alarms.length > 0,
    listed: await firstAnswer(witnesses, (address) => etcd.client(address).members()),
    clusterVersion: record.roll && (await firstAnswer(witnesses, versionAt)),
  };
}

async function firstAnswer<T>(
  addresses: readonly string[],
  ask: (address: string) => Promise<T | undefined>,
): Promise<T | undefined> {
  for (const address of addresses) {
    const answer = await ifItAnswers(ask(address));
    if (answer !== undefined) return answer;
  }
  return undefined;
}
