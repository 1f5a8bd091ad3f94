// Whoever has `grants.operate()` can write any request, with or without the CLI, and members act on it as root.
import { STATE_KEYS } from '../layout';
import { isWithin } from '../snapshots/s3-address';
import { ownPlace } from '../standby/config';
import type { OperatorRequest, RequestOf } from './operator-request';
import type { ClusterRecord } from './record';
import type { Spec } from './spec';

/** Leaves room for a restore's bump, and for every later revision, among the integers that JavaScript holds exactly. */
const HIGHEST_REVISION_FLOOR = 2 ** 52;

/** The id becomes an argument of etcd's and the token of a generation, and no answer to it may pass for a deploy's. */
export function hasOwnId(
  { id }: OperatorRequest,
  spec: Spec,
  { generation, retiredTokens = [] }: ClusterRecord,
): boolean {
  return /^[a-z0-9-]{1,64}$/i.test(id) && ![spec.attempt, generation?.token, ...retiredTokens].includes(id);
}

/** Why a request asks for more than that grant allows, if it does. */
export function whyBeyondGrant(request: OperatorRequest, spec: Spec, stateBucket: string): string | undefined {
  const uploads = `s3://${stateBucket}/${STATE_KEYS.upload('')}`;
  switch (request.kind) {
    case 'snapshot':
      return request.extraKeys.some(({ type }) => type === 'provider')
        ? 'a key provider is a program, and members run only those that the template names'
        : undefined;
    case 'restore':
      return (
        whyOutside(request.location, [`s3://${spec.snapshots.bucket}/${spec.snapshots.prefix}`, uploads]) ??
        whyOutside(request.changes?.location, [uploads]) ??
        whyNoRelease(request, spec) ??
        whyNoFounders(request, spec) ??
        whyNoFloor(request)
      );
    case 'unlock':
      return spec.initialData
        ? (whyOutside(request.location, [spec.initialData.location]) ??
            whyOutside(request.changes?.location, [uploads]))
        : 'the cluster does not start from a snapshot';
    case 'recover':
      return whyNoFloor(request);
    case 'revert':
      return /^[\w-][\w.-]*$/.test(request.upload) ? undefined : `members read it only from ${uploads}`;
    case 'handOver':
      return ownPlace(spec.snapshots, request.place) ? undefined : 'its backups do not go to that place';
    case 'takeOver':
    case 'catchUp':
    case 'replace':
    case 'cutover':
    case 'undoCutover':
      return undefined;
  }
}

/** A member's role, and its disk, reach further than the operator's. */
function whyOutside(location: string | undefined, places: readonly string[]): string | undefined {
  if (location === undefined || places.some((place) => isWithin(location, place))) return undefined;
  return `members read it only from ${places.join(' or ')}`;
}

function whyNoRelease({ version }: RequestOf<'restore'>, { releases }: Spec): string | undefined {
  return releases.some((release) => release.version === version)
    ? undefined
    : 'the cluster has no such release of etcd';
}

function whyNoFounders({ founders, volumeId }: RequestOf<'restore'>, { members }: Spec): string | undefined {
  const all = members.map((member) => member.volumeId);
  return !founders || (founders.toSorted().join() === all.toSorted().join() && all.includes(volumeId))
    ? undefined
    : 'its members are not those of the template';
}

function whyNoFloor({ revisionFloor }: RequestOf<'restore' | 'recover'>): string | undefined {
  const isRevision = Number.isInteger(revisionFloor) && revisionFloor >= 0 && revisionFloor <= HIGHEST_REVISION_FLOOR;
  return isRevision ? undefined : `${revisionFloor} is no revision`;
}
