import type { JobTypes } from '../../model/agent/jobs';
import type { Node } from '../node';
import type { WorkOf } from '../supervisor';
import { copyBackups } from './backup-copies';
import { audit, bridge, LogShipper } from './change-log';
import { setUpClients } from './clients';
import { compare } from './compare';
import { holdDoorOpen } from './door';
import { drill, findDrill } from './drill';
import { lift, proofToolsOf } from './fences';
import { SourceFollower } from './following';
import { handOver, standDown } from './hand-over';
import { followLeases, keepLeases, proveUndo, watchSource } from './handover';
import { findSilent, terminate } from './hung-machines';
import { takeLongStep } from './long-steps';
import { fencesOf } from './sides';
import { timeDisks } from './slow-disk';
import { findSnapshot, saveSnapshot } from './snapshots';
import { StandingByWork } from './standby';
import { announce, settle, watchSuccession } from './succession';

/** How each of the model's jobs is done. */
export function workOf(node: Node): WorkOf<JobTypes> {
  const shipper = new LogShipper(node);
  const follower = new SourceFollower(node);
  const standby = new StandingByWork(node);
  const fences = fencesOf(node);
  return {
    step: (terms, tools) => takeLongStep(node, terms, tools),
    findSnapshot: (terms) => findSnapshot(node, terms),
    snapshot: ({ situation }, { signal }) => saveSnapshot(node, situation, signal),
    look: (terms, tools) => shipper.look(terms, tools),
    ship: (terms, tools) => shipper.ship(terms, tools),
    bridge: (terms, tools) => bridge(node, terms, tools),
    audit: (terms, tools) => audit(node, terms, tools),
    copyBackups: (terms, tools) => copyBackups(node, terms, tools),
    findDrill: () => findDrill(node),
    drill: (terms, tools) => drill(node, terms, tools),
    compare: ({ situation }, { signal }) => compare(node, situation, signal),
    timeDisks: (terms, tools) => timeDisks(node, terms, tools),
    findSilent: (terms) => findSilent(node, terms),
    terminate: (terms) => terminate(node, terms),
    clients: (terms, { signal }) => setUpClients(node, terms, signal),
    follow: (terms, tools) => follower.follow(terms, tools),
    keepLeases: (_, tools) => keepLeases(node, tools),
    prove: (terms, tools) => {
      const { situation, request, fence } = terms;
      const proofTools = proofToolsOf(node, fences, fence, tools);
      if (request.kind === 'handOver') return handOver(node, terms, proofTools);
      return request.kind === 'cutover' ? follower.prove(request, proofTools) : proveUndo(node, situation, proofTools);
    },
    lift: (terms) => lift(node, fences, terms),
    mirrorLeases: (terms, tools) => followLeases(node, terms, tools),
    watchSource: (terms, tools) => watchSource(node, terms, tools),
    standBy: (terms, tools) => standby.standBy(terms, tools),
    takeOver: (terms, tools) => standby.takeOver(terms, tools),
    settle: (terms, tools) => settle(node, terms, tools),
    watchSuccession: (terms, tools) => watchSuccession(node, terms, tools),
    announce: (terms, tools) => announce(node, terms, tools),
    standDown: (_, tools) => standDown(node, tools),
    door: (_, tools) => holdDoorOpen(node, tools),
  };
}
