// What the model and the supervisor say to each other.
import type { Failure } from '../errors';

export interface JobType<Terms = unknown, Progress = unknown, Result = unknown> {
  readonly terms: Terms;
  readonly progress: Progress;
  readonly result: Result;
}

export type JobTypesOf<Types> = Record<keyof Types, JobType>;

export interface JobRule {
  /** Completes "cannot", for the log. Absent if a failure is told elsewhere. */
  readonly what?: string;
  /** Of a failure in the log, if a warning is too little. */
  readonly level?: 'error';
  readonly deadlineMs: number;
  /** Its end calls for a round at once. */
  readonly isAwaited?: boolean;
  /** If set, it is tried until it succeeds, with pauses up to this long, and then not again under the same key. */
  readonly retriesWithinMs?: number;
}

/** A job that should be running. */
export interface Duty<Type extends JobType> {
  /** A job with another key is stopped first. One with this key is given the new terms. */
  readonly key: string;
  readonly terms: Type['terms'];
}

export interface Run<Type extends JobType> extends Duty<Type> {
  readonly progress?: Type['progress'];
  /** It is no longer wanted. If it then throws, that is no failure. */
  readonly isStopping: boolean;
}

export interface End<Type extends JobType> extends Run<Type> {
  readonly atMs: number;
  readonly tookMs: number;
  readonly isDone: boolean;
  readonly result?: Type['result'];
  readonly failure?: Failure;
}

export type DutiesOf<Types extends JobTypesOf<Types>> = { readonly [Kind in keyof Types]?: Duty<Types[Kind]> };

export interface NewsOf<Types extends JobTypesOf<Types>> {
  readonly running: { readonly [Kind in keyof Types]?: Run<Types[Kind]> };
  /** Each end is told once, and no job of its kind is begun before that. */
  readonly ended: { readonly [Kind in keyof Types]?: End<Types[Kind]> };
}

/** The run, unless it has been told to stop. As a duty, that lets it go on. */
export function wanted<T extends { readonly isStopping: boolean }>(run: T | undefined): T | undefined {
  return run?.isStopping ? undefined : run;
}

export function keyOf(...parts: unknown[]): string {
  return JSON.stringify(parts);
}
