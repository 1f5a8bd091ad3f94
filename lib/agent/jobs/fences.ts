import type { Fence } from '../../etcd/fence';
import { haveRestartedClosed } from '../../model/agent/decide/close';
import { shutsClientsOut } from '../../model/agent/decide/situation';
import type { Proving } from '../../model/agent/jobs';
import type { Survey } from '../../model/standby/handover';
import type { RecordedFence } from '../../model/state/record';
import type { Spec } from '../../model/state/spec';
import type { ProofTools } from '../../replication/copy/cutover';
import type { Node } from '../node';
import { awaitClosedPorts } from './close-cluster';
import type { Result, Terms, Tools } from './tools';

/** Works on a fence, once its side has answered. */
export type Fences = <T>(spec: Spec, recorded: RecordedFence, work: (fence: Fence) => Promise<T>) => Promise<T>;

export async function lift({ log }: Node, fences: Fences, { situation, fence }: Terms<'lift'>): Result<'lift'> {
  await fences(situation.spec, fence, (each) => each.lift());
  log.write('info', `lifted the ${fence.on}'s fence`);
}

export interface HandOverTools extends ProofTools {
  readonly showSurvey: (survey: Survey) => void;
}

export function proofToolsOf(
  node: Node,
  fences: Fences,
  recorded: RecordedFence,
  { signal, show, wake, until }: Tools<'prove'>,
): HandOverTools {
  const { log } = node;
  const { on } = recorded;
  let progress: Proving = { phase: 'beginning' };
  show(() => progress);
  const tell = (news: Partial<Proving>): void => {
    progress = { ...progress, ...news };
    wake();
  };
  const underFence: ProofTools['underFence'] = async (check) => {
    tell({ phase: `about to fence the ${on}`, fence: 'wanted' });
    const { situation } = await until(({ isRecorded }) => isRecorded);
    if (on === 'primary' && shutsClientsOut(situation)) {
      await awaitClosedPorts(node, situation, signal, haveRestartedClosed);
      await until((terms) => terms.situation.listed?.healthy === true);
    }
    return fences(situation.spec, recorded, async (fence) => {
      signal.throwIfAborted();
      tell({ phase: `comparing, with the ${on} fenced`, fence: 'raised' });
      try {
        const revision = await fence.raise();
        log.write('info', `fenced the ${on}`, { revision });
        if (await fence.hasRival())
          throw new Error(
            `The ${on} is fenced already, so another cluster may have taken over from it. See etcdctl alarm list.`,
          );
        await check(revision);
        signal.throwIfAborted();
        if (await fence.holdsAt(revision)) return revision;
        throw new Error(`The ${on} went on past its fence, as it does if an alarm is raised or disarmed meanwhile.`);
      } catch (error) {
        // Nothing rests on it yet, so writers need not wait for the record. If this fails, the record has it lifted.
        await fence.lift().catch(() => undefined);
        throw error;
      }
    });
  };
  return { signal, say: (phase) => tell({ phase }), underFence, showSurvey: (survey) => tell({ survey }) };
}
