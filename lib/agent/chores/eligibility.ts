import { passesClientsOn } from '../../model/agent/decide/copy';
import type { Observation } from '../../model/agent/decide/observation';
import { shutsClientsOut, situationOf, type Situation } from '../../model/agent/decide/situation';

/** Whether this member may take turns at the cluster's chores, and since when. */
export class Eligibility {
  sinceMs?: number;

  /** Returns the member's situation if it may. */
  note(observation: Observation): Situation | undefined {
    const situation = situationOf(observation);
    // Being listed means that this etcd belongs to the recorded cluster, so a stranger's data is never published.
    const isEligible =
      situation?.listed?.healthy &&
      (situation.disk.note.started?.acceptsClients || passesClientsOn(situation) || shutsClientsOut(situation));
    // The clock may have been set back since.
    this.sinceMs = isEligible ? Math.min(this.sinceMs ?? Infinity, Date.now()) : undefined;
    return isEligible ? situation : undefined;
  }
}

/** This member's place among the healthy. Not by leadership, so that an election changes nothing. */
export function rankOf({ members = [], listed }: Situation): number {
  return members.filter(({ healthy, id }) => healthy && id < (listed?.id ?? '')).length;
}
