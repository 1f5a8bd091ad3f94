// The jobs that only make calls are the shipped ones. Those that stream data or run programs are played by their effects.
import { compare } from '../../../lib/agent/jobs/compare';
import { findSilent, terminate } from '../../../lib/agent/jobs/hung-machines';
import { timeDisks } from '../../../lib/agent/jobs/slow-disk';
import type { Node } from '../../../lib/agent/node';
import type { WorkOf } from '../../../lib/agent/supervisor';
import type { JobTypes } from '../../../lib/model/agent/jobs';
import { markOf } from '../../../lib/model/clients/identity';
import type { Agent } from '../agent';
import { EtcdCalls } from '../etcd-calls';
import { backupsOf } from './backups';
import { copyingOf } from './copying';
import { standingByOf } from './standing-by';
import { takeStep } from './steps';

export function workOf(agent: Agent, node: Node): WorkOf<JobTypes> {
  const [copying, standingBy] = [copyingOf(agent, node), standingByOf(agent, node)];
  const work: WorkOf<JobTypes> = {
    step: (terms, tools) => takeStep(agent, node, terms, tools),
    compare: ({ situation }, { signal }) => compare(node, situation, signal),
    timeDisks: (terms, tools) => timeDisks(node, terms, tools),
    findSilent: (terms) => findSilent(node, terms),
    terminate: (terms) => terminate(node, terms),
    async clients({ clients, mayChange }) {
      const own = () => new EtcdCalls(agent.world.etcd, agent.member.server);
      await agent.sleep(agent.world.faults.latency());
      if (agent.call(own).log.clientsMark === markOf(clients)) return true;
      if (mayChange) await agent.write(() => agent.call(() => own().setUpClients(markOf(clients))));
      return false;
    },
    ...backupsOf(agent),
    ...copying,
    ...standingBy,
    prove: (terms, tools) => (terms.request.kind === 'handOver' ? standingBy : copying).prove(terms, tools),
  };
  const counted = Object.entries<any>(work).map(([kind, job]) => [
    kind,
    (...given: unknown[]) => (
      agent.world.count(`job: ${kind}`),
      job(...given).catch((error: unknown) => agent.report(error))
    ),
  ]);
  return Object.fromEntries(counted);
}
