// EC2 replaces only a machine that fails its status checks, and nothing frees a volume from one that never finishes going.
import type { SpecMember } from '../../state/spec';
import type { Holder } from '../../upkeep/hung-machines';
import { canRestart } from '../decide/claim';
import type { Situation } from '../decide/situation';
import { wanted } from '../supervision';
import { rankOf } from '../decide/rank';
import type { Occasion, Tended } from './turns';

const LOOK_EVERY_MS = 30_000;
/** On top of the 90 s after which a report is stale. A reboot is over well before. */
const SILENT_FOR_MS = 210_000;
/** The first in rank may have no agent. */
const HEAD_START_MS = 60_000;
/** After a longer wait for a round, a look no longer shows what is so. */
const LOOK_LASTS_MS = 10_000;

export interface HungMemory {
  readonly lookedAtMs?: number;
  /** Those that every look has found silent since then. */
  readonly silent?: readonly (Holder & { readonly sinceMs: number })[];
}

/** Terminates the machine of a member that is down and has long been silent. Its group then launches another. */
export function tendHungMachines(before: HungMemory, { situation, jobs, now }: Occasion): Tended<HungMemory> {
  const down = dispensableAndDown(situation);
  if (down.length === 0) return { memory: {}, duties: {} };
  const isDown = ({ member }: Holder): boolean => down.some(({ name }) => name === member);
  const look = jobs.ended.findSilent;
  const sinceMsOf = ({ instanceId }: Holder): number | undefined =>
    before.silent?.find((each) => each.instanceId === instanceId)?.sinceMs;
  const found = look && (look.result ?? []).map((holder) => ({ ...holder, sinceMs: sinceMsOf(holder) ?? look.atMs }));
  const silent = (found ?? before.silent ?? []).filter(isDown);
  const lookedAtMs = look?.atMs ?? before.lookedAtMs ?? now.steadyMs;

  const patienceMs = SILENT_FOR_MS + rankOf(situation) * HEAD_START_MS;
  const isJustSeen = look && now.steadyMs - look.atMs <= LOOK_LASTS_MS;
  const hung = isJustSeen ? silent.find(({ sinceMs }) => look.atMs - sinceMs >= patienceMs) : undefined;
  const isTimeToLook = now.steadyMs - lookedAtMs >= LOOK_EVERY_MS;
  return {
    memory: { lookedAtMs, silent: silent.filter((each) => each !== hung) },
    duties: {
      findSilent: isTimeToLook ? { key: '', terms: { situation, members: down } } : undefined,
      terminate: hung ? { key: hung.instanceId, terms: { situation, holder: hung } } : wanted(jobs.running.terminate),
    },
  };
}

/** The members that do not serve, and without which the rest have quorum. */
function dispensableAndDown({ spec, members, listed, missingState }: Situation): SpecMember[] {
  if (!spec.upkeep?.replacesHungMachines || missingState || !members || !listed?.healthy) return [];
  return spec.members.filter(({ address }) => {
    const member = members.find((each) => each.address === address);
    return !member || (!member.healthy && canRestart(members, member.id));
  });
}
