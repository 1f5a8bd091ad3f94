import { isDeepStrictEqual } from 'node:util';
import { valueOf } from '../known';
import type { Observation } from '../observation';
import type { Step } from '../step';
import { blocked, wait, whyFrozen, type Situation } from './situation';

/** The next step toward having this member's address and volume, if any is left. */
export function attachHardware(observation: Observation): Step | undefined {
  const { self, volume } = observation;
  const { volumeId, interfaceId } = self;
  if (!observation.addressReady) return { kind: 'attachInterface', interfaceId };
  switch (volume.state) {
    case 'detached':
      return { kind: 'attachVolume', volumeId };
    case 'unrecognised':
      return blocked(`${volumeId} is not blank (${volume.detail}), so it was left as it is`);
    case 'blank':
      return formatIfNeverUsed(observation);
    case 'formatted':
      return { kind: 'mountVolume', volumeId };
    case 'mounted':
      return undefined;
  }
}

function formatIfNeverUsed(observation: Observation): Step {
  const { volumeId } = observation.self;
  const frozen = whyFrozen(observation);
  if (frozen) return wait(frozen);
  return valueOf(observation.record)?.members.some((member) => member.volumeId === volumeId)
    ? blocked(`${volumeId} reads as blank but has held data, so it was left as it is`)
    : { kind: 'formatVolume', volumeId };
}

/** Data or a running etcd from another cluster is stopped and left for an operator. */
export function refuseForeignData({ disk, record, local, service }: Situation): Step | undefined {
  const ours = record.generation;
  const foreignData = disk.hasData && (!ours || disk.note.dataToken !== ours.token);
  const foreignEtcd = local && ours?.clusterId && local.clusterId !== ours.clusterId;
  if (!foreignData && !foreignEtcd) return undefined;
  const found = local?.clusterId ?? disk.note.record?.generation?.clusterId ?? 'unknown';
  const reason = `its data is from cluster ${found}, not ${ours?.clusterId ?? 'this one'}`;
  return service.state === 'stopped' || !foreignData ? blocked(reason) : { kind: 'stopEtcd', reason };
}

/** The next step toward a volume that holds all that etcd needs to start, if any is left. */
export function stockVolume({ disk, spec, record, frozen, architecture }: Situation): Step | undefined {
  if (!frozen && !(isDeepStrictEqual(disk.note.spec, spec) && isDeepStrictEqual(disk.note.record, record))) {
    return { kind: 'remember', spec, record };
  }
  if (!disk.installedVersions.includes(record.version)) {
    const release = spec.releases.find((each) => each.version === record.version && each.architecture === architecture);
    return release ? { kind: 'installEtcd', release } : blocked(`no etcd ${record.version} for ${architecture}`);
  }
  return disk.certificates === 'unusable' ? { kind: 'issueCertificates', spec } : undefined;
}
