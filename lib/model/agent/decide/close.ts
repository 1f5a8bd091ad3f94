import { closingId } from '../../deploy/closing';
import { quorumOf } from '../../state/record';
import type { Spec } from '../../state/spec';
import { freshStatus, type Reports } from '../../state/status';
import { answerTo, shutsClientsOut, steppedDownOf, wait, type Situation } from './situation';
import type { Step } from './step';

/** All members do it at once, and with or without a quorum: the fence waits for the last of them. */
export function closeClientPort(situation: Situation): Step | undefined {
  const { service, disk } = situation;
  return shutsClientsOut(situation) && service.state !== 'stopped' && disk.note.started?.acceptsClients
    ? {
        kind: 'stopEtcd',
        isOneOfAll: true,
        reason: steppedDownOf(situation)
          ? 'another cluster has taken over'
          : 'to close the client port before the fence',
      }
    : undefined;
}

export function arePortsClosed({ members }: Spec, reports: Reports): boolean {
  return members.every(({ name }) => !freshStatus(reports, name)?.acceptsClients);
}

/** A switchover is not tried again, so its fence waits for the quorum to be back. */
export function haveRestartedClosed(spec: Spec, reports: Reports): boolean {
  const serving = spec.members.filter(({ name }) => freshStatus(reports, name)?.phase === 'serving');
  return arePortsClosed(spec, reports) && serving.length >= quorumOf(spec.members.length);
}

/** A closing cluster is otherwise left as it is: a restart could cost the quorum, and upkeep could displace the fence. */
export function takePartInClosing(situation: Situation): Step | undefined {
  const { spec, self } = situation;
  if (!spec.closing) return undefined;
  const id = closingId(spec);
  return spec.closing.member === self.name && !answerTo(situation, id)
    ? { kind: 'closeCluster', id }
    : wait('CloudFormation to delete the cluster');
}
