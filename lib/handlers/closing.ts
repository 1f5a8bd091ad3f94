import { setTimeout as sleep } from 'node:timers/promises';
import type { StateStore } from '../aws/state-store';
import {
  describePassedOver,
  isBeingClosed,
  membersToDepart,
  nextClosingMove,
  type ClosingMove,
} from '../model/deploy/closing';
import { messageOf } from '../model/errors';
import type { Closing } from '../model/state/spec';

const POLL_MS = 1_000;
/** About as long as `retry` takes to give up. */
const ERRORS_IN_A_ROW = 60;

/** If the whole cluster is going, keeps a machine from CloudFormation until the last writes are saved. Never throws. */
export async function awaitClosing(state: StateStore, giveUpAtMs: number): Promise<void> {
  const watch = new ClosingWatch(state);
  for (let errors = 0; ; await sleep(POLL_MS)) {
    let move: ClosingMove;
    try {
      move = await watch.advance();
      errors = 0;
    } catch (error) {
      move = { kind: ++errors < ERRORS_IN_A_ROW ? 'wait' : 'giveUp', reason: messageOf(error) };
    }
    if (move.kind === 'done') {
      const passedOver = describePassedOver(watch.closing?.passedOver ?? []);
      return console.log(JSON.stringify({ lastSnapshot: move.lastSnapshot, passedOver }));
    }
    const reason = move.kind === 'ask' ? `${move.closing.member} has only just been asked` : move.reason;
    if (move.kind === 'giveUp') return console.error(JSON.stringify({ noLastSnapshot: reason }));
    if (performance.now() >= giveUpAtMs) {
      return console.error(JSON.stringify({ noLastSnapshot: `out of time: ${reason}` }));
    }
  }
}

class ClosingWatch {
  closing?: Closing;
  private news = { gist: '', atMs: performance.now() };

  constructor(private readonly state: StateStore) {}

  async advance(): Promise<ClosingMove> {
    const { state } = this;
    const [storedSpec, storedRecord] = await Promise.all([state.readStoredSpec(), state.readRecord()]);
    if (!storedSpec || !storedRecord) return { kind: 'giveUp', reason: 'the spec or the record is missing' };
    const [spec, record] = [storedSpec.value, storedRecord.value];
    this.closing = spec.closing;
    const reports = await state.readReports(spec.members);
    const departures: string[] = [];
    for (const { volumeId } of spec.closing ? [] : membersToDepart(spec, record)) {
      if (await state.isDeparting(volumeId)) departures.push(volumeId);
    }

    const gist = JSON.stringify([departures, spec.closing]);
    if (gist !== this.news.gist || isBeingClosed(spec, reports)) this.news = { gist, atMs: performance.now() };
    const quietSeconds = (performance.now() - this.news.atMs) / 1000;
    const move = nextClosingMove({ spec, record, reports, departures, quietSeconds });
    // If another handler wrote first, the next look follows its choice.
    if (move.kind === 'ask') await state.replaceSpec({ ...spec, closing: move.closing }, storedSpec.etag);
    return move;
  }
}
