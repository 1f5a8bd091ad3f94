import { isFull } from '../../upkeep/space';
import { closeClientPort } from './close';
import { tendCopy } from './copy';
import { recordStranding, tendFence } from './handover';
import { enterCluster, handleCrashing } from './join';
import { attachHardware, growVolume, refuseForeignData, remember, stockVolume } from './machine';
import type { Observation } from './observation';
import { followReplacement } from './replace';
import { followRequest } from './requests';
import { killIfFrozen, restartIfAiling } from './restart';
import { followRestore, leaveOldGeneration } from './restore';
import { guardRoll } from './roll-back';
import { serve } from './serve';
import { configOf, missingStateOf, situationOf, wait, type Situation } from './situation';
import { discardStaleStaging } from './stage';
import { tendPromotion, tendStandby } from './standby';
import { isPassive, type Step } from './step';
import { heedSuccessor, recordSuccession } from './step-down';

/** The agent's whole judgement: given what it sees, the one thing to do next. */
export function decide(observation: Observation): Step {
  const attaching = attachHardware(observation);
  if (attaching) return attaching;
  const situation = situationOf(observation);
  if (!situation) return wait(missingStateOf(observation) ?? 'the data volume');
  const step =
    leaveOldGeneration(situation) ?? heedSuccessor(situation) ?? followReplacement(situation) ?? keepUp(situation);
  // On a full volume every step that writes fails, and would be tried for ever.
  const makingRoom = isFull(situation.disk.freeBytes) && step.kind !== 'stopEtcd' ? growVolume(situation) : undefined;
  if (makingRoom) return makingRoom;
  // A lone member that copies its source anew would otherwise leave a fence in the record until it was done.
  if (step.kind === 'stage') return tendFence(situation) ?? step;
  // These can take minutes or keep failing, and keeping etcd up comes first.
  if (!isPassive(step)) return step;
  return (
    tendFence(situation) ??
    tendPromotion(situation) ??
    recordSuccession(situation) ??
    followRequest(situation) ??
    recordStranding(situation) ??
    discardStaleStaging(situation) ??
    growVolume(situation) ??
    tendCopy(situation) ??
    tendStandby(situation) ??
    step
  );
}

function keepUp(situation: Situation): Step {
  const { restore } = situation.record;
  // Even a member that could not run etcd must be fenced, or the restore would wait for it.
  if (restore) return remember(situation) ?? followRestore(situation, restore);
  return (
    refuseForeignData(situation) ??
    killIfFrozen(situation) ??
    remember(situation) ??
    closeClientPort(situation) ??
    stockVolume(situation) ??
    guardRoll(situation) ??
    restartIfAiling(situation) ??
    runEtcd(situation)
  );
}

function runEtcd(situation: Situation): Step {
  const { service, disk, wanted, missingState } = situation;
  const stopped = service.state === 'stopped';

  if (!wanted && !situation.enrolled) {
    return stopped
      ? wait('CloudFormation to delete this member')
      : { kind: 'stopEtcd', reason: 'this member has left' };
  }
  if (service.state === 'crashing') return handleCrashing(situation, service.reason, service.forSeconds);
  if (!disk.hasData) return stopped ? enterCluster(situation) : wait('etcd to create its data');

  if (situation.members && !situation.listed) {
    const reason = 'it is no longer a member';
    if (!stopped) return { kind: 'stopEtcd', reason };
    if (missingState) return wait(missingState);
    return wanted ? { kind: 'setDataAside', reason } : wait('CloudFormation to delete this member');
  }
  if (!stopped) return serve(situation);
  const config = configOf(situation);
  return config.acceptsClients && situation.succession?.holdsOpening
    ? wait('word that no other cluster is the primary')
    : { kind: 'startEtcd', config };
}
