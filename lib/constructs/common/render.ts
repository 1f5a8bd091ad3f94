import { Stack, type CfnElement } from 'aws-cdk-lib';
import type { Template } from '../../model/exports/types';

/** An element's part of the template. The CDK has no public way to read an output's `key` or a resource's overrides. */
export function render(element: CfnElement): Template {
  return Stack.of(element).resolve(element._toCloudFormation()) as Template;
}
