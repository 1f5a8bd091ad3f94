import * as z from 'zod';
import { whyRenameRefused } from '../model/deploy/rename';
import { RESOURCE_TYPES } from '../model/layout';
import { isPartOfRollback, stacks } from './clients';
import { retry, type ResourceEvent, type ResourceResult } from './custom-resource';

/** The logical id of each cluster's Check. */
const Properties = z.object({ checks: z.array(z.string()) });

/** It asks the stack what is deployed, since a stack from before the guard has no earlier properties. */
export async function handleRenameGuard(event: ResourceEvent): Promise<ResourceResult> {
  const result = { physicalId: 'rename-guard' };
  if (event.RequestType === 'Delete' || (await isPartOfRollback(event))) return result;
  const deployed = (await retry(() => stacks.resources(event.StackId)))
    .filter(({ type, status }) => type === RESOURCE_TYPES.check && !status.startsWith('DELETE'))
    .map(({ logicalId }) => logicalId);
  const refusal = whyRenameRefused(deployed, Properties.parse(event.ResourceProperties).checks);
  if (refusal) throw new Error(refusal.replace(/Check[0-9A-F]{8}\b/g, ''));
  return result;
}
