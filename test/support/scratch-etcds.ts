import { readdirSync, readFileSync } from 'node:fs';

/** The process ids of the etcds that an agent is running on a copy of some data. In the process tier. */
export function scratchEtcdsOf(agentPid: number): number[] {
  const isOne = (pid: string): boolean => {
    try {
      const parent = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
      return Number(parent) === agentPid && readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('client-urls=unix');
    } catch {
      // It has ended since the listing.
      return false;
    }
  };
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name) && isOne(name))
    .map(Number);
}
