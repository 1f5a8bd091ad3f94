import { isDeepStrictEqual } from 'node:util';
import { trustEachOther, trustOf } from '../../certificates/trust';
import { isRestoring, type RunningConfig } from '../../state/record';
import type { Observation } from './observation';
import { amendRecord, blocked, configOf, openRequest, planOf, wait, missingStateOf, type Situation } from './situation';
import type { Step } from './step';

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

/** A volume that has held data is formatted only while an operator asks for its member, or the cluster, to be rebuilt. */
function formatIfNeverUsed(observation: Observation): Step {
  const { volumeId, name } = observation.self;
  const plan = planOf(observation);
  if (!plan || plan.missingState) return wait(missingStateOf(observation) ?? 'the record');
  const { record } = plan;
  const { request } = openRequest(observation, plan);
  const isAskedFor = isRestoring(record) || (request?.kind === 'replace' && request.volumeId === volumeId);
  if (isAskedFor) return { kind: 'formatVolume', volumeId };
  if (record.members.some((member) => member.volumeId === volumeId)) {
    return blocked(`${volumeId} reads as blank but has held data: run cdk-etcd member replace for ${name}`);
  }
  // The record forgets a member that has left.
  return plan.spec.members.some((member) => member.volumeId === volumeId)
    ? { kind: 'formatVolume', volumeId }
    : wait('CloudFormation to delete this member');
}

export function hasForeignData({ disk, record: { generation } }: Situation): boolean {
  return disk.hasData && (!generation || disk.note.dataToken !== generation.token);
}

/** Data or a running etcd from another cluster is stopped and left for an operator. */
export function refuseForeignData(situation: Situation): Step | undefined {
  const { disk, record, local, service } = situation;
  const ours = record.generation;
  const foreignData = hasForeignData(situation);
  const foreignEtcd = local && ours?.clusterId && local.clusterId !== ours.clusterId;
  if (!foreignData && !foreignEtcd) return undefined;
  const found = local?.clusterId ?? disk.note.record?.generation?.clusterId ?? 'unknown';
  const reason = `its data is from cluster ${found}, not ${ours?.clusterId ?? 'this one'}`;
  return service.state === 'stopped' || !foreignData ? blocked(reason) : { kind: 'stopEtcd', reason };
}

/** Keeps the volume's copy of the spec and the record current. */
export function remember({ disk, spec, record, missingState }: Situation): Step | undefined {
  const isCurrent = isDeepStrictEqual(disk.note.spec, spec) && isDeepStrictEqual(disk.note.record, record);
  return missingState || isCurrent ? undefined : { kind: 'remember', spec, record };
}

/** The next step toward a volume that holds all that etcd needs to start, if any is left. */
export function stockVolume(situation: Situation): Step | undefined {
  const certifying = situation.disk.certificates === 'unusable' ? certify(situation) : undefined;
  return (
    skipStages(situation) ?? install(situation, configOf(situation).version) ?? certifying ?? dropOldTrust(situation)
  );
}

/** It needs no quorum and no turn, since with an expired CA no agent can ask etcd anything. */
function skipStages(situation: Situation): Step | undefined {
  const { spec, record, missingState } = situation;
  const { signer } = trustOf(spec);
  if (!spec.skipsStages || missingState || trustOf(record).signer === signer) return undefined;
  const retrust = ({ settings }: RunningConfig): RunningConfig['settings'] => ({
    ...settings,
    trust: spec.settings.trust,
  });
  const roll = record.roll && { ...record.roll, to: { ...record.roll.to, settings: retrust(record.roll.to) } };
  return amendRecord(situation, { settings: retrust(record), roll }, `that the CA '${signer}' takes over at once`);
}

/** After stages were skipped. Such an etcd refuses its own agent, so it could never be seen to have its turn. */
function dropOldTrust(situation: Situation): Step | undefined {
  const { started } = situation.disk.note;
  return situation.service.state !== 'stopped' && started && !trustEachOther(started, configOf(situation))
    ? { kind: 'stopEtcd', reason: 'its CA has been replaced' }
    : undefined;
}

export function certify({ spec, record }: Situation): Step {
  return { kind: 'issueCertificates', spec, record };
}

export function install({ disk, spec, architecture }: Situation, version: string): Step | undefined {
  if (disk.installedVersions.includes(version)) return undefined;
  const release = spec.releases.find((each) => each.version === version && each.architecture === architecture);
  return release ? { kind: 'installEtcd', release } : blocked(`no etcd ${version} for ${architecture}`);
}

export function growVolume({ volume, self }: Situation): Step | undefined {
  return volume.state === 'mounted' && volume.canGrow ? { kind: 'growVolume', volumeId: self.volumeId } : undefined;
}
