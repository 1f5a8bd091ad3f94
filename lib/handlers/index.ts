import type { Context } from 'aws-lambda';
import { RESOURCE_TYPES } from '../model/layout';
import { handleCertificates } from './certificates';
import { handleChangeCheck } from './change-check';
import { serveResource, type ResourceEvent, type ResourceHandler } from './custom-resource';
import { handleEmptyBucket } from './empty-bucket';
import { handleAttempt, runWatchdog } from './heartbeat-wait';
import { handleMembership } from './membership';
import { handleNamedClient } from './named-client';
import { handlePinnedImage } from './pinned-image';
import { runPruner } from './prune';
import { handleRenameGuard } from './rename-guard';
import { runRenewal } from './renewal';
import { handleSnapshotKey } from './snapshot-key';
import { handleSpec } from './spec';

const HANDLERS: Readonly<Record<string, ResourceHandler>> = {
  [RESOURCE_TYPES.renameGuard]: handleRenameGuard,
  [RESOURCE_TYPES.check]: handleChangeCheck,
  [RESOURCE_TYPES.spec]: handleSpec,
  [RESOURCE_TYPES.membership]: handleMembership,
  [RESOURCE_TYPES.certificates]: handleCertificates,
  [RESOURCE_TYPES.client]: handleNamedClient,
  [RESOURCE_TYPES.snapshotKey]: handleSnapshotKey,
  [RESOURCE_TYPES.image]: handlePinnedImage,
  [RESOURCE_TYPES.emptyBucket]: handleEmptyBucket,
  [RESOURCE_TYPES.attempt]: handleAttempt,
};

/** Every function of cdk-etcd runs this one bundle. Its role decides what it can do. */
export function handler(
  event: ResourceEvent | { time: string } | { prune: unknown } | { renew: unknown },
  context: Context,
): Promise<void> {
  if ('prune' in event) return runPruner(event.prune);
  if ('renew' in event) return runRenewal(event.renew);
  if (!('RequestType' in event)) return runWatchdog(event);
  const unknown: ResourceHandler = () => Promise.reject(new Error(`${event.ResourceType} is not a cdk-etcd resource`));
  return serveResource(event, HANDLERS[event.ResourceType] ?? unknown, context.getRemainingTimeInMillis());
}
