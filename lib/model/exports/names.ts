export const EXPORT_NAME = /^[A-Za-z0-9:-]{1,255}$/;
export const OUTPUT_KEY = /^[A-Za-z0-9]{1,255}$/;
export const LONGEST_EXPORT_VALUE = 1024;
export const MOST_OUTPUTS = 200;

const STACK_ID = /^arn:([a-z-]+):cloudformation:([a-z0-9-]+):(\d{12}):stack\/([A-Za-z][A-Za-z0-9-]*)\/[\w-]+$/;

export interface StackAddress {
  readonly partition: string;
  readonly region: string;
  readonly account: string;
  readonly name: string;
}

export function isStackId(text: unknown): text is string {
  return typeof text === 'string' && STACK_ID.test(text);
}

export function stackAddress(stackId: string): StackAddress {
  const [, partition, region, account, name] = STACK_ID.exec(stackId) ?? [];
  if (!partition || !region || !account || !name) throw new Error(`'${stackId}' is not a stack's id.`);
  return { partition, region, account, name };
}

export function alphanumeric(text: string): string {
  return text.replace(/[^A-Za-z0-9]/g, '');
}

/** By code unit, so that the order does not depend on the locale. */
export function byText<T>(text: (item: T) => string): (a: T, b: T) => number {
  return (a, b) => Number(text(a) > text(b)) - Number(text(a) < text(b));
}
