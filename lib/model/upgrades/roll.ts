import { isDeepStrictEqual } from 'node:util';
import type { ClusterRecord, Roll, RunningConfig } from '../state/record';
import type { Spec } from '../state/spec';
import { minorOf } from './version';

/** What the record says that members run, apart from those that a roll has moved. */
export function runningConfig({ version, settings, forcesRaftSnapshot }: RunningConfig): RunningConfig {
  return { version, settings, ...(forcesRaftSnapshot && { forcesRaftSnapshot }) };
}

export function runningConfigOf(record: ClusterRecord, volumeId: string): RunningConfig {
  return runningConfig(record.roll?.moved.includes(volumeId) ? record.roll.to : record);
}

/** The next roll on the way to what the spec asks for. There is none at the end, nor where no way leads there. */
export function nextRoll(spec: Spec, record: ClusterRecord): Roll | undefined {
  const wanted = { version: spec.version, settings: spec.settings };
  if (isDeepStrictEqual(runningConfig(record), wanted) || record.abandoned?.id === spec.attempt) return undefined;
  const begin = (to: RunningConfig, kind: Roll['kind'], needs: readonly string[] = []): Roll => ({
    attempt: spec.attempt,
    to,
    kind,
    needs: [...needs],
    prepared: [],
    moved: [],
  });
  if (spec.isRollback) {
    if (minorOf(spec.version) === minorOf(record.version)) return begin(wanted, 'rollback');
    const { version, settings, forcesRaftSnapshot } = record;
    return forcesRaftSnapshot ? begin({ version, settings }, 'rollback') : undefined;
  }
  if (spec.version === record.version) return begin(wanted, 'settings');

  const [hop] = hopsLeft(spec, record);
  if (!hop) return undefined;
  return hop.needs.includes('raft-snapshot') && !record.forcesRaftSnapshot
    ? begin({ version: record.version, settings: record.settings, forcesRaftSnapshot: true }, 'settings')
    : begin({ version: hop.version, settings: spec.settings }, hop.kind, hop.needs);
}

export function hopsLeft({ path = [] }: Spec, record: ClusterRecord): NonNullable<Spec['path']> {
  return path.slice(path.findIndex(({ version }) => version === record.version) + 1);
}

export function describeRoll({ kind, to }: Roll): string {
  const names = { patch: 'change', minor: 'upgrade', downgrade: 'downgrade', rollback: 'rollback' };
  return kind === 'settings' ? 'the change of settings' : `the ${names[kind]} to etcd ${to.version}`;
}

/** How the cluster differs from its template once the agents have stopped working on it, with the edit to make. */
export function driftOf(spec: Spec, record: ClusterRecord): string | undefined {
  if (record.roll || (spec.isRollback && nextRoll(spec, record))) return undefined;
  if (record.version !== spec.version) {
    return `The cluster runs etcd ${record.version}, and the template names ${spec.version}. Set version to ${record.version}, and deploy.`;
  }
  return isDeepStrictEqual(record.settings, spec.settings)
    ? undefined
    : `The cluster runs with other settings than the template names: ${JSON.stringify(record.settings)}.`;
}
