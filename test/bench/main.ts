// `npm run bench [name...]`. Exits 1 if a figure is over its limit.
import { cpus, loadavg } from 'node:os';
import { table } from '../../lib/cli/output/format';
import type { Benchmark } from './benchmark';
import { grayFailures, hungMachine } from './gray-failures';
import { heartbeatAgent } from './heartbeat-agent';
import { idleAgent } from './idle-agent';
import { cutover, liveCopy, liveCopyTenfold } from './live-copy';
import { massDeletion } from './mass-deletion';
import { migrate, migrateTenfold } from './migrate';
import { history, reading, readingTenfold } from './reading';
import { restore, restoreTenfold, staging, standby } from './recovery';
import { replay } from './replay';
import { largeSnapshots, snapshots } from './snapshots';
import { synthesis } from './synthesis';
import { writeGap } from './write-gap';

const BENCHMARKS: Record<string, Benchmark> = {
  'gray-failures': grayFailures,
  'heartbeat-agent': heartbeatAgent,
  'hung-machine': hungMachine,
  'idle-agent': idleAgent,
  migrate,
  'migrate-tenfold': migrateTenfold,
  'live-copy': liveCopy,
  'live-copy-tenfold': liveCopyTenfold,
  cutover,
  replay,
  restore,
  'restore-tenfold': restoreTenfold,
  staging,
  standby,
  reading,
  'reading-tenfold': readingTenfold,
  history,
  'mass-deletion': massDeletion,
  snapshots,
  synthesis,
  'write-gap': writeGap,
  'snapshots-large': largeSnapshots,
};

async function main(names: readonly string[]): Promise<number> {
  const unknown = names.find((name) => !Object.hasOwn(BENCHMARKS, name));
  if (unknown !== undefined) {
    console.error(`There is no benchmark '${unknown}'. Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`);
    return 2;
  }
  let missed = false;
  for (const name of names) {
    const figures = await BENCHMARKS[name]!();
    const rows = figures.map(({ what, value, unit, limit }) => {
      const over = limit !== undefined && !(value < limit);
      missed ||= over;
      const verdict = limit === undefined ? '' : `${over ? 'NOT under' : 'under'} ${limit} ${unit}`;
      return [what, `${Number(value.toPrecision(3))} ${unit}`, verdict];
    });
    console.log(`\n${name} (${cpus().length} x ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)})\n${table(rows)}`);
  }
  return missed ? 1 : 0;
}

const chosen = process.argv.slice(2);
void main(chosen.length > 0 ? chosen : Object.keys(BENCHMARKS)).then((code) => (process.exitCode = code));
