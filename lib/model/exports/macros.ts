import { isFields, type Template } from './types';

export const TRANSFORM = 'Fn::Transform';
/** Transforms that leave the outputs which are written out as they are. Any other macro could do anything. */
const HARMLESS_TRANSFORMS: unknown[] = ['AWS::Serverless-2016-10-31', 'AWS::LanguageExtensions'];

/** The quoted name of a macro that may rewrite the template, or a whole section of it. */
export function macroOf(template: Template): string | undefined {
  const declared = [template.Transform ?? []].flat().find((transform) => !HARMLESS_TRANSFORMS.includes(transform));
  if (declared) return JSON.stringify(declared);
  const { Globals, Parameters, Mappings, Conditions, Resources, Outputs } = template;
  return [template, Globals, Parameters, Mappings, Conditions, Resources, Outputs].map(macroAmong).find(Boolean);
}

/** The quoted name of a macro that may rewrite these fields. `AWS::Include` only adds to them. */
export function macroAmong(fields: unknown): string | undefined {
  const entry = isFields(fields) ? fields[TRANSFORM] : undefined;
  const calls = [(isFields(entry) ? entry.loop : undefined) ?? entry ?? []].flat();
  const name = calls
    .map((call) => (isFields(call) ? (call.Name ?? call) : call))
    .find((each) => each !== 'AWS::Include');
  return name === undefined ? undefined : JSON.stringify(name);
}
