import { isCopying, type CopyReport } from '../../replication/copy';
import type { RequestOf } from '../../state/operator-request';
import { hasVoterOn, succeededBy, type Generation } from '../../state/record';
import { followCutover } from './handover';
import { amendRecord, answerTo, blocked, hasPortToOpen, wait, type Situation } from './situation';
import type { Step } from './step';

/** In a row, each lost before it caught up. That fails a deploy, and otherwise calls for a rest before the next. */
const MOST_COPIES = 3;

/** Whether this member's etcd runs on the copy that the record names. */
export function holdsCopy({ record, disk, local }: Situation): boolean {
  return isCopying(record) && local !== undefined && disk.note.dataToken === record.generation?.token;
}

/** One member alone writes to a copy. It must know that there has been no cutover, so it needs the record itself. */
export function followsSource(situation: Situation): boolean {
  const { record, self, missingState } = situation;
  return holdsCopy(situation) && record.generation?.seedVolumeId === self.volumeId && !missingState;
}

/** The request that the following member should be working on. */
export function cutoverAskedFor(situation: Situation): RequestOf<'cutover'> | undefined {
  const { request, record, spec } = situation;
  const isFormed = spec.members.every(({ volumeId }) => hasVoterOn(record, volumeId));
  return request?.kind === 'cutover' && isFormed && !answerTo(situation, request.id) ? request : undefined;
}

/** After a cutover, a switchover or a restore by founders, the agent passes clients on to etcd until that has restarted with the client port open. */
export function passesClientsOn(situation: Situation): boolean {
  const { record, disk, service } = situation;
  const { cutover, origin, token } = record.generation ?? {};
  // A member may be unable to restart for as long as another is down.
  const isReopening = record.abandoned?.fenced === 'primary';
  const isAwaited = ((cutover ?? origin?.founders) !== undefined || isReopening) && disk.note.dataToken === token;
  return isAwaited && hasPortToOpen(situation) && service.state === 'running' && !situation.succession?.holdsOpening;
}

/** What the following member does about the state of its copy. */
export function tendCopy(situation: Situation): Step | undefined {
  const { copy, record, spec } = situation;
  const { generation } = record;
  if (!generation || !followsSource(situation)) return undefined;
  if (!spec.sourceCluster) return blocked('initialData has left the template before the cutover: put it back');
  if (copy?.token !== generation.token) return undefined;

  const { cutover, trouble } = copy;
  const request = cutoverAskedFor(situation);
  const step = request && cutover?.id === request.id && followCutover(situation, generation, request, cutover);
  if (step) return step;
  if (!trouble) return undefined;
  if (trouble.kind === 'lost') return copyAgain(situation, generation, copy, trouble.reason);
  return trouble.kind === 'lasting' ? blocked(trouble.reason) : wait(`the copy to go on: ${trouble.reason}`);
}

/** No client has seen this generation, so it can be given up without a fence. */
function copyAgain(
  situation: Situation,
  old: Generation,
  { hasCaughtUp, hasRested }: CopyReport,
  reason: string,
): Step {
  const lostCopies = hasCaughtUp ? 0 : (old.lostCopies ?? 0) + 1;
  if (lostCopies >= MOST_COPIES && !hasRested) return blocked(`${reason} ${lostCopies} copies in a row were lost.`);
  const { freshToken: token, self, record } = situation;
  const next = succeededBy(record, { token, seedVolumeId: self.volumeId, startsFrom: 'cluster', lostCopies });
  return amendRecord(situation, next, `that the source is copied again: ${reason}`);
}
