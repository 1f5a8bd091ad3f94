import { isBusy } from '../../model/deploy/stack-status';
import { commandLine } from '../../model/shell';
import { isWell } from '../../model/state/health';
import { freshStatus, type Reports } from '../../model/state/status';
import { SHARE_OF_QUOTA } from '../../model/upkeep/space';
import type { ClusterStatus, NextStep } from './status-shape';

type Standing = Pick<
  ClusterStatus,
  'stack' | 'stackStatus' | 'cluster' | 'health' | 'members' | 'following' | 'standby' | 'databaseBytes' | 'quotaBytes'
>;

/** The most telling first. Those that can lose data ask before they do. */
export function nextSteps(status: Standing, reports: Reports, awsFlags: readonly string[]): NextStep[] {
  const { stack, stackStatus, health, members } = status;
  const target = `${stack}/${status.cluster}`;
  const steps: NextStep[] = [];
  const suggest = (when: unknown, command: string, why: string): void => {
    if (when) steps.push({ command: `${command} ${commandLine(awsFlags)}`.trimEnd(), why });
  };

  const hasQuorum = members.some(({ state }) => state === 'serving');
  for (const { name, state, instanceId } of members) {
    const { answer, volume, fault } = freshStatus(reports, name) ?? {};
    const wasWiped = fault && volume === 'blank';
    suggest(
      answer?.locked && health === 'forming',
      `cdk-etcd unlock ${target} --identity FILE`,
      `${name} cannot open its snapshot`,
    );
    suggest(
      wasWiped && hasQuorum,
      `cdk-etcd member replace ${target} ${name}`,
      `the volume of ${name} has lost its data`,
    );
    const machine = instanceId ?? reports.get(name)?.status.instanceId;
    const needsLook = machine && !wasWiped && (fault ?? state === 'unreachable');
    suggest(needsLook, `aws ssm start-session --target ${machine}`, `to run journalctl -u 'cdk-etcd-*' on ${name}`);
  }
  const isFilling = (status.databaseBytes ?? 0) >= SHARE_OF_QUOTA.near * (status.quotaBytes ?? Infinity);
  suggest(isFilling, `cdk-etcd usage ${target}`, 'to see what fills the database');
  const isDeploying = isBusy(stackStatus);
  suggest(isDeploying, `cdk-etcd watch ${stack}`, 'to follow the deploy');
  suggest(
    stackStatus === 'UPDATE_IN_PROGRESS' && !isWell(health),
    `aws cloudformation cancel-update-stack --stack-name ${stack}`,
    'to give the deploy up, which loses no data',
  );
  suggest(
    stackStatus === 'UPDATE_ROLLBACK_FAILED',
    `aws cloudformation continue-update-rollback --stack-name ${stack}`,
    'to finish the rollback',
  );
  suggest(!isDeploying && status.following?.caughtUp, `cdk-etcd cutover ${target}`, 'to open the copy to clients');
  // With no member reporting, the fault may be S3's or the agents', and nobody would hear the request.
  const isHeard = members.some(({ name }) => freshStatus(reports, name));
  const isStuck = !isDeploying && health === 'unavailable' && !status.standby && isHeard && !hasQuorum;
  const hasNoData = members.every(({ name }) => {
    const { volume, hasData } = freshStatus(reports, name) ?? {};
    return volume === 'blank' || hasData === false;
  });
  suggest(isStuck && !hasNoData, `cdk-etcd recover ${target}`, 'only if the members that are down will never be back');
  const areAllBlank = members.every(({ name }) => freshStatus(reports, name)?.volume === 'blank');
  suggest(
    isStuck && areAllBlank,
    `cdk-etcd member replace ${target} ${members[0]?.name}`,
    'to have a disk to restore on',
  );
  suggest(isStuck && hasNoData, `cdk-etcd restore ${target} --at latest`, 'since no member has any data');
  return steps;
}
