import type { Observation } from '../../lib/model/agent/decide/observation';
import type { Staging, Task } from '../../lib/model/agent/decide/step';
import { bumpFor } from '../../lib/model/restore/revision-bump';
import type { Answer } from '../../lib/model/state/operator-request';
import { minorOf } from '../../lib/model/upgrades/version';
import type { Agent } from './agent';
import type { Activity } from './clock';
import { seededDirectory } from './etcd';
import { EtcdCalls, Refusal } from './etcd-calls';
import type { Snapshot } from './history';

export function* performTask(agent: Agent, task: Task & { id: string }, observation: Observation): Activity {
  yield agent.world.random.between(0, 2);
  const fails = task.kind !== 'cancelDowngrade' && agent.world.faults.failsTask();
  const outcome = fails ? { failure: `${task.kind} failed` } : work(agent, task, observation);
  yield agent.betweenWrites();
  agent.amendNote({ answer: { id: task.id, ...outcome } });
}

/** A refusal is tried again, and a failure is not. */
function work(agent: Agent, task: Task, { members = [] }: Observation): Omit<Answer, 'id'> {
  const { world, member } = agent;
  const servers = members.map(({ address }) => agent.serverAt(address));
  switch (task.kind) {
    case 'takeSnapshot': {
      const { server } = member;
      if (!server?.answers || !agent.reachesAws()) return { failure: 'the snapshot was cut short' };
      const { history, hasAlarm } = server.data!.log;
      return { location: world.store.saveSnapshot({ history, hasAlarm, version: server.config.version }).location };
    }
    case 'prepareRoll':
      for (const { version } of task.configs.filter((config) => config.version !== task.running)) {
        if (!task.releases.some((release) => release.version === version)) return { failure: `no etcd ${version}` };
        agent.callAws(() => agent.install(version));
      }
      return {};
    case 'rehearseUpgrade':
    case 'compareHashes':
      if (!servers.every((server) => server?.answers)) throw new Refusal('a member does not answer');
      return {};
    case 'enableDowngrade': {
      const minor = minorOf(task.version);
      const calls = new EtcdCalls(world.etcd, servers[0]);
      if (!agent.call(() => calls.enableDowngrade(minor))) return { failure: 'etcd refuses the downgrade' };
      if (servers.some((server) => server?.data?.log.minor !== minor)) throw new Refusal('a member lags');
      return {};
    }
    case 'cancelDowngrade':
      agent.call(() => new EtcdCalls(world.etcd, member.server).cancelDowngrade());
      return {};
    default:
      throw new Error(`The simulator does not model the task ${(task as Task).kind}.`);
  }
}

export function* stage(agent: Agent, job: Staging): Activity {
  const { world, member } = agent;
  member.volume.staging = undefined;
  yield world.random.between(0, 5);
  if (job.source !== 'disk' && !('location' in job.source)) throw new Error('The simulator has no live copies');
  const found = job.source === 'disk' ? salvage(agent, job) : download(agent, job, job.source.location);
  if (typeof found === 'string') return agent.amendNote({ answer: { id: job.id, failure: found } });
  const { history, hasAlarm, location } = found;
  const data = seededDirectory(member, job.token, history);
  data.log = { ...data.log, hasAlarm };
  const { revision } = history;
  const firstRevision = revision + bumpFor(revision, job.revisionFloor);
  member.volume.staging = { data, staged: { token: job.token, source: location, sha256: '', revision, firstRevision } };
}

function salvage({ member }: Agent, job: Staging): Omit<Snapshot, 'version'> | string {
  const { data } = member.volume;
  if (!data || data.isDamaged) return 'its data cannot be read';
  if (data.log.minor > minorOf(job.version)) return `etcd ${job.version} refuses its data`;
  return { history: data.log.history, hasAlarm: data.log.hasAlarm, location: `the disk of ${member.name}` };
}

function download(agent: Agent, job: Staging, location: string): Snapshot | string {
  const snapshot = agent.world.store.snapshots.find((each) => each.location === location);
  if (!snapshot || !agent.reachesAws()) return `cannot download ${location}`;
  return minorOf(snapshot.version) > minorOf(job.version) ? `${location} is too new` : snapshot;
}
