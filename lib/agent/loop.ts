import type { BootConfig } from '../model/machine/boot-config';
import type { Host } from './host';
import { workOf } from './jobs';
import { Member } from './member';
import { assembleNode } from './node';
import { Telemetry } from './telemetry';

/** Every call has a deadline, so only a bug makes a round this long. */
const STUCK_AFTER_MS = 10 * 60_000;

/** Takes rounds for as long as the machine lives. */
export async function runMember(self: BootConfig, host: Host): Promise<never> {
  const node = assembleNode(self, host);
  const telemetry = new Telemetry(node);
  let waking = new AbortController();
  const member = new Member(node, {
    work: workOf(node),
    wake: () => waking.abort(),
    onStatus: (status, { observation, spec }) => telemetry.note(status, observation, spec),
  });
  const giveUp = (what: string): never => {
    node.log.write('error', `${what} is stuck, and the agent exits so that it is restarted`);
    process.exit(1);
  };
  node.log.write('info', 'agent started', { address: self.address, volumeId: self.volumeId });
  const watchdog = setTimeout(giveUp, STUCK_AFTER_MS, 'a round');

  for (;;) {
    const { memory } = await member.round();
    watchdog.refresh();
    if (member.jobs.stuck) giveUp(`the job '${member.jobs.stuck}'`);
    // Cut short if a job has had news since the round began.
    await node.clock.sleep(memory.pauseMs, waking.signal);
    waking = new AbortController();
  }
}
