import { readFile } from 'node:fs/promises';
import { messageOf } from '../model/errors';
import { BootConfig } from '../model/machine/boot-config';
import { run } from '../os/run';
import { LinuxHost } from './linux/linux-host';
import { runMember } from './loop';

/** A quarter of the unit's WatchdogSec. */
const SIGN_OF_LIFE_MS = 15_000;

export async function memberMain(configPath: string): Promise<void> {
  // This shows only that the process runs. The loop watches its own rounds and jobs.
  const tellSystemd = (): void =>
    void run(['systemd-notify', 'WATCHDOG=1']).catch((error: unknown) => console.error(messageOf(error)));
  setInterval(tellSystemd, SIGN_OF_LIFE_MS).unref();
  await runMember(BootConfig.parse(JSON.parse(await readFile(configPath, 'utf8'))), new LinuxHost());
}
