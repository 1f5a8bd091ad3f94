import * as z from 'zod';
import { whyRenameRefused } from '../model/deploy/rename';
import { RESOURCE_TYPES } from '../model/layout';
import { isPartOfRollback, stacks } from './clients';
import { retry, type ResourceEvent, type ResourceResult } from './custom-resource';

/** The logical id of each cluster's Check, after those of any nested stacks and a slash. */
const Properties = z.object({ checks: z.array(z.string()) });

/**
 * It asks the stack what is deployed, since a stack from before the guard has no earlier properties. For nested stacks those
 * must do, as no policy can name them beforehand.
 */
export async function handleRenameGuard(event: ResourceEvent): Promise<ResourceResult> {
  const result = { physicalId: 'rename-guard' };
  if (event.RequestType === 'Delete' || (await isPartOfRollback(event))) return result;
  const deployed = (await retry(() => stacks.resources(event.StackId)))
    .filter(({ type, status }) => type === RESOURCE_TYPES.check && !status.startsWith('DELETE'))
    .map(({ logicalId }) => logicalId);
  const before = event.RequestType === 'Update' ? Properties.parse(event.OldResourceProperties).checks : [];
  const nested = before.filter((check) => check.includes('/'));
  const refusal = whyRenameRefused([...deployed, ...nested], Properties.parse(event.ResourceProperties).checks);
  if (refusal) throw new Error(refusal.replace(/Check[0-9A-F]{8}\b/g, ''));
  return result;
}
