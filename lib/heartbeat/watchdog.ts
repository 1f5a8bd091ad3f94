import { Watch, type Attempt, type Outcome } from '../model/heartbeat/formats';
import { WAIT_KEYS } from '../model/layout';
import { judge } from './judge';
import type { Wait } from './wait';

/** The watchdog's round. Returns the outcome, if it delivered one. */
export async function checkWait(wait: Wait, nowMs: number): Promise<Outcome | undefined> {
  const attempt = await wait.attempt();
  if (!attempt || attempt.withdrawn) return undefined;
  const watchKey = wait.prefix + WAIT_KEYS.watch;
  const previous = (await wait.bucket.read(watchKey, Watch))?.value;
  if (previous?.attempt === attempt.id && previous.finished) return undefined;

  const state = await wait.stateOf(attempt);
  if (state.state === 'pending') return undefined;
  if (state.state !== 'open') {
    // So that an idle stack costs no calls to CloudFormation.
    await wait.bucket.write(watchKey, { ...judge(attempt, previous, { nowMs, link: '' }).watch, finished: true });
    return undefined;
  }

  const { link } = state;
  const { watch, failure, handOver } = judge(attempt, previous, {
    nowMs,
    link,
    heartbeat: await wait.heartbeat(attempt),
  });
  await wait.bucket.write(watchKey, watch);
  const outcome = (await wait.outcome(attempt)) ?? (await settleFailure(wait, attempt, failure));
  if (outcome) await wait.deliver(attempt, link, outcome);
  else if (handOver) await wait.deliver(attempt, link, { succeeded: true, reason: 'still working' });
  return outcome;
}

/** A machine that cannot install the agent goes on trying, so its report explains a failure and never causes one. */
async function settleFailure(wait: Wait, attempt: Attempt, failure: string | undefined): Promise<Outcome | undefined> {
  if (!failure) return undefined;
  const reason = (await wait.bucket.readText(wait.prefix + WAIT_KEYS.bootFailure))?.value.trim() || failure;
  return wait.settle(attempt, { succeeded: false, reason });
}
