import { readFile } from 'node:fs/promises';
import { BootConfig } from '../model/machine/boot-config';
import { LinuxHost } from './linux/linux-host';
import { runMember } from './loop';

export async function memberMain(configPath: string): Promise<void> {
  await runMember(BootConfig.parse(JSON.parse(await readFile(configPath, 'utf8'))), new LinuxHost());
}
