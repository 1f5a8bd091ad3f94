import { messageOf } from './errors';

/** The result of looking something up. Only a positive "there is none" counts as absent. */
export type Known<T> =
  | { readonly state: 'present'; readonly value: T }
  | { readonly state: 'absent' }
  | { readonly state: 'unknown'; readonly reason: string };

export async function lookUp<T>(read: Promise<T | undefined>): Promise<Known<T>> {
  try {
    const value = await read;
    return value === undefined ? { state: 'absent' } : { state: 'present', value };
  } catch (error) {
    return { state: 'unknown', reason: messageOf(error) };
  }
}

export function valueOf<T>(known: Known<T>): T | undefined {
  return known.state === 'present' ? known.value : undefined;
}

/** For what a caller can do without, whether it is absent or unknown. */
export function ifItAnswers<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch(() => undefined);
}
