import type { ClusterView } from '../../model/restore/rebuild';
import { showPlace } from '../../model/standby/config';
import { followerIn, whyBehind } from '../../model/standby/follower';
import { isStandby } from '../../model/standby/role';
import type { Spec } from '../../model/state/spec';
import type { StandbyRow } from './status-shape';

export function standbyRow(view: ClusterView, { standby }: Spec): StandbyRow {
  const { applied, logged, lagSeconds } = followerIn(view)?.report ?? {};
  return {
    source: standby ? showPlace(standby) : null,
    revision: applied?.revision ?? null,
    loggedRevision: logged?.revision ?? null,
    lagSeconds: lagSeconds === undefined ? null : Math.round(lagSeconds * 10) / 10,
    delaySeconds: standby?.delaySeconds ?? 0,
  };
}

/** What a standby, a switchover or a primary that has stepped down is waiting for. */
export function standbyWaits(view: ClusterView, { standby }: Spec): string[] {
  const { record } = view;
  const { steppedDown, succeeded, generation } = record;
  const switchover = record.promotion ?? record.fence?.switchover;
  const behind =
    isStandby(record) && generation?.clusterId && whyBehind(followerIn(view)?.report, standby?.delaySeconds);
  const afterSteppingDown = standby
    ? 'it becomes the standby once that has a snapshot'
    : 'to make it the standby, deploy it with InitialData.standbyOf';
  const telling = standby ? `at ${showPlace(standby)}` : 'while standbyOf is out of the template';
  return [
    behind && `the standby is not level: ${behind}`,
    switchover && `a switchover is under way, and ends once both sides can reach ${showPlace(switchover.place)}`,
    steppedDown && `another cluster has taken over, and this one is closed: ${afterSteppingDown}`,
    succeeded && `the old primary has not been told to stop: no word has been left ${telling}`,
  ].flatMap((reason) => reason || []);
}
