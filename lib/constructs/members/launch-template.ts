import { isDeepStrictEqual } from 'node:util';
import { Lazy, Stack } from 'aws-cdk-lib';
import { CfnLaunchTemplate } from 'aws-cdk-lib/aws-ec2';
import type { Construct } from 'constructs';
import { isFields } from '../../model/exports/types';
import { fingerprint } from '../common/fingerprint';
import { render } from '../common/render';

/**
 * A member's launch template, and a text that changes when its machine would be replaced.
 *
 * That text is in its name, so new launch data makes a new template. A new version would outlast a rollback as the
 * latest, and a later deploy that had nothing to do with it could put the machine back on it.
 */
export function launchTemplate(
  member: Construct,
  volumeId: string,
  launchTemplateData: CfnLaunchTemplate.LaunchTemplateDataProperty,
): { template: CfnLaunchTemplate; machine: string } {
  const { imageId = '' } = launchTemplateData;
  // One that EC2 looks up at launch is no id, and has characters that a name cannot have.
  const namedImage = imageId.startsWith('resolve:') ? '' : imageId;
  const template = new CfnLaunchTemplate(member, 'LaunchTemplate', { launchTemplateData });
  // One that an app's policy retained would keep its name from a retry.
  for (const policy of ['DeletionPolicy', 'UpdateReplacePolicy']) template.addOverride(policy, 'Delete');
  let isRendering = false;
  // With what Aspects and overrides have done to it, since that replaces the machine as much as a prop does.
  const hash = fingerprint(member, () => {
    isRendering = true;
    const data = Object.values(render(template).Resources ?? {})[0]?.Properties?.LaunchTemplateData;
    isRendering = false;
    const hasOwnImage = isFields(data) && isDeepStrictEqual(data.ImageId, Stack.of(member).resolve(namedImage));
    return hasOwnImage ? { ...data, ImageId: undefined } : data;
  });
  // The image is there by value, since it may be a parameter of the stack, or be looked up again and be the same.
  const machine = `${namedImage}-${hash}`;
  template.launchTemplateName = Lazy.uncachedString({
    produce: () => (isRendering ? undefined : `cdk-etcd-${volumeId}-${machine}`),
  });
  return { template, machine };
}
