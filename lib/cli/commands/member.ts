import { Command } from 'commander';
import { servesClients, type ClusterView } from '../../model/restore/rebuild';
import { isInReserve } from '../../model/standby/role';
import { conditionOf, freshStatus } from '../../model/state/status';
import { findCluster, requireIdle } from '../cluster/find';
import { PlacedRequest, viewOf, waitOn } from '../cluster/requests';
import { Context } from '../context';
import { confirm } from '../input/confirm';
import { onCluster, yesOption } from '../input/options';

/** For a round or two, an election looks like the loss of the quorum. */
const ELECTION_PASSES_MS = 15_000;

export function memberCommand(): Command {
  const replace = onCluster(new Command('replace'))
    .summary("set a member's data aside, and have it join again")
    .description("Set a member's data aside, or format its blank volume, and have it join again with the others' data.")
    .argument('<member>', 'such as a-1')
    .addOption(yesOption())
    .action(replaceMember);
  return new Command('member').description("mend a cluster's members").addCommand(replace);
}

async function replaceMember(
  stack: string,
  typed: string,
  options: { yes?: boolean },
  command: Command,
): Promise<void> {
  const context = new Context(command);
  const cluster = await findCluster(context, stack);
  requireIdle(cluster);
  const view = await viewOf(cluster);
  const member = view.members.find(({ name }) => name === typed.trim().toLowerCase());
  if (!member)
    throw new Error(`There is no member '${typed}'. Choose from ${view.members.map(({ name }) => name).join(', ')}.`);
  const { name, volumeId } = member;
  const before = freshStatus(view.reports, name);
  if (before?.volume !== 'mounted' && before?.volume !== 'blank') {
    throw new Error(
      `${name} has no volume to work on (${conditionOf(view.reports, name)}). If that is gone for good, deploy its node group under a new name, with allowUnhealthyChanges.`,
    );
  }
  const fate =
    before.volume === 'blank' ? 'reads as blank, and will be formatted' : 'will keep its data under set-aside/';
  await confirm(`${name} will leave etcd and join again. ${volumeId} ${fate}.`, options.yes);

  await PlacedRequest.during(cluster, view, { kind: 'replace', volumeId }, (request) => request.untilAnswered(name));
  let inCompanyAtMs = performance.now();
  const after = await waitOn(cluster, (seen) => {
    const rejoined = serves(seen, name) && seen.reports.get(name)?.status.etcd?.memberId !== before.etcd?.memberId;
    const others = seen.members.filter((other) => other !== member);
    if (others.some((other) => serves(seen, other.name))) inCompanyAtMs = performance.now();
    const isAlone = others.length === 0 || performance.now() - inCompanyAtMs > ELECTION_PASSES_MS;
    return rejoined || isAlone ? undefined : `${name} to join (${conditionOf(seen.reports, name)})`;
  });
  const joined = serves(after, name);
  context.print({ member: name, joined }, () =>
    joined
      ? `${name} is a voter again.`
      : `${name} has no data, and no quorum to join. See cdk-etcd recover and restore.`,
  );
  if (!joined) process.exitCode = 1;
}

/** A standby's members have no clients. */
function serves(view: ClusterView, name: string): boolean {
  return isInReserve(view.record) ? freshStatus(view.reports, name)?.phase === 'serving' : servesClients(view, name);
}
