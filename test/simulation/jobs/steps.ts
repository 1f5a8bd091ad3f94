import { takeLongStep } from '../../../lib/agent/jobs/long-steps';
import type { Result, Terms, Tools } from '../../../lib/agent/jobs/tools';
import type { Node } from '../../../lib/agent/node';
import type { Staging } from '../../../lib/model/agent/decide/step';
import { PermanentError } from '../../../lib/model/errors';
import { whyTooNew } from '../../../lib/model/restore/rebuild';
import { stagedRevisions } from '../../../lib/model/restore/revision-bump';
import type { Tenure } from '../../../lib/model/standby/handover';
import type { Answer } from '../../../lib/model/state/operator-request';
import type { Agent } from '../agent';
import { seededDirectory } from '../etcd';
import { EtcdCalls, Refusal } from '../etcd-calls';
import { reach } from '../etcd-client';
import type { Contents } from '../history';
import { SOURCE_ID } from '../source';
import { saveSnapshot } from './backups';
import { standbyBaseOf } from './standing-by';

export async function takeStep(agent: Agent, node: Node, terms: Terms<'step'>, tools: Tools<'step'>): Result<'step'> {
  const { world, member } = agent;
  const { step, situation } = terms;
  world.count(`step: ${step.kind}`);
  if (step.kind === 'stage') return { answer: await stage(agent, step, tools.signal) };
  if (!('id' in step)) return takeLongStep(node, terms, tools);

  world.noteDeed(member, step.kind);
  await agent.sleepUnless(tools.signal, world.random.between(0, 2));
  tools.signal.throwIfAborted();
  if (world.faults.failsTask(step.kind)) throw new PermanentError(`${step.kind} went wrong`);
  if (step.kind === 'revert') {
    await agent.write(() => world.clients.writeThrough(reach(agent), situation));
    return { answer: { id: step.id } };
  }
  if (step.kind === 'rehearseUpgrade') return reach(agent) && { answer: { id: step.id } };
  if (step.kind !== 'takeSnapshot' && step.kind !== 'closeCluster') return takeLongStep(node, terms, tools);
  if (step.kind === 'closeCluster') await agent.write(() => new EtcdCalls(world.etcd, member.server).raise('closing'));
  const saved = await saveSnapshot(agent, situation, tools.signal);
  return { saved, answer: { id: step.id, location: saved.location } };
}

type Found = Contents & { readonly source: string; readonly sourceClusterId?: string; readonly primary?: Tenure };

async function stage(agent: Agent, job: Staging, signal: AbortSignal): Promise<Answer | undefined> {
  const { world, member } = agent;
  const { volume } = member;
  volume.staging = {};
  await agent.sleepUnless(signal, world.random.between(0, 5));
  volume.staging = undefined;
  signal.throwIfAborted();
  let found: Found;
  try {
    found = fetch(agent, job);
  } catch (error) {
    if (job.keepsTrying) await agent.sleepUnless(signal, 10);
    if (job.keepsTrying || !(error instanceof Refusal)) throw error;
    return { id: job.id, failure: error.message };
  }
  const { history, source, sourceClusterId, primary } = found;
  const own = job.access?.hasOwn && !volume.data?.isDamaged ? volume.data?.log.access : undefined;
  const version = job.access?.keeps ? (own ?? job.access.backedUp?.version) : undefined;
  const data = seededDirectory(member, job.token, { ...found, access: version ?? found.access }, job.founders);
  const { revision, bump } = stagedRevisions({ stored: history.revision, seen: job.revisionFloor });
  const access = job.access && { differences: [], ...(job.access.keeps && { keptFor: member.name, version }) };
  const staged = {
    token: job.token,
    source,
    sourceClusterId,
    primary,
    founders: job.founders?.map(({ volumeId }) => volumeId),
    sha256: '',
    revision,
    firstRevision: revision + bump,
    access,
  };
  volume.staging = { data, staged };
  return undefined;
}

function fetch(agent: Agent, { source, version }: Staging): Found {
  const { world, member } = agent;
  const refuseIfTooNew = (what: string, writtenBy: string) => {
    const reason = whyTooNew(what, writtenBy, version);
    if (reason) throw new Refusal(reason);
  };
  if (source === 'disk') {
    const { data } = member.volume;
    if (!data || data.isDamaged) throw new Refusal('its data cannot be read');
    refuseIfTooNew('its data', `3.${data.log.minor}.0`);
    return { ...data.log, hasAlarm: data.log.alarms.length > 0, source: `the disk of ${member.name}` };
  }
  if ('standby' in source) {
    const base = standbyBaseOf(agent, source);
    refuseIfTooNew(base.key, base.manifest.etcdVersion);
    return base;
  }
  if ('cluster' in source) {
    const { history, fences } = world.source;
    return { history, access: 0, hasAlarm: fences.size > 0, source: 'the source', sourceClusterId: SOURCE_ID };
  }
  const snapshot = agent.callAws(() => world.store.snapshots.find(({ key }) => key === source.location)!);
  refuseIfTooNew(snapshot.key, snapshot.manifest.etcdVersion);
  return { ...snapshot, source: snapshot.key };
}
