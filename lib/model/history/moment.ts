import { millisecondsIn } from '../duration';

/** A point in a cluster's history. `at` is an ISO time in UTC, or `latest`. */
export type Moment = { readonly at: string } | { readonly revision: number };

export const LATEST = 'latest';

/** A restore to a time has every write that was acknowledged this long before it, or is refused. */
export const PRECISION_MS = 1_000;

const EXAMPLE = `such as 2026-03-01T14:05:00Z or '2026-03-01 15:05 +01:00', or ${LATEST}`;
const TIME = /^(\d{4}-\d\d-\d\d)[T ]+(\d\d:\d\d)(?::(\d\d)(?:[.,](\d+))?)? *(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$/i;

/** Turns a time as people type it into a moment's `at`. */
export function parseTime(typed: string): string {
  const text = typed.trim();
  if (text.toLowerCase() === LATEST) return LATEST;
  const [, day, minute, second = '00', fraction = '', zone] = TIME.exec(text) ?? [];
  if (!day) throw new Error(`Give a date and a time, ${EXAMPLE}.`);
  if (!zone) throw new Error(`It could be UTC or local time. Add a zone, ${EXAMPLE}.`);
  const clock = `${day}T${minute}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}`;
  const offset = /^[+-]/.test(zone) ? `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : '00'}` : 'Z';
  const time = new Date(clock + offset);
  // Date would take 30 February for a day in March.
  if (Number.isNaN(time.getTime()) || new Date(`${clock}Z`).toISOString() !== `${clock}Z`) {
    throw new Error('There is no such time.');
  }
  return time.toISOString();
}

/** The same, or such as `10m ago`. That is no use in a template, where it would change with each synthesis. */
export function parseTimeFrom(nowMs: number, typed: string): string {
  const [, length = '', ago] = /^(.*?)\s*(ago)?$/is.exec(typed.trim()) ?? [];
  const ms = millisecondsIn(length);
  if (ms === undefined && !ago) return parseTime(typed);
  if (ms === undefined || !ago) throw new Error("Give a length of time with its unit, and then ago: '10m ago'.");
  if (ms > nowMs) throw new Error('There is no such time.');
  return new Date(nowMs - ms).toISOString();
}

export function describeMoment(moment: Moment): string {
  if ('revision' in moment) return `revision ${moment.revision}`;
  return moment.at === LATEST ? 'now' : moment.at;
}

/** Whether a revision, committed by this time, belongs to the state at a moment. */
export function isWithin(moment: Moment, revision: number, atMs: number): boolean {
  return 'revision' in moment ? revision <= moment.revision : atMs <= (timeOf(moment) ?? Infinity);
}

/** Undefined for a revision, and for the latest write. */
export function timeOf(moment: Moment): number | undefined {
  return 'at' in moment && moment.at !== LATEST ? Date.parse(moment.at) : undefined;
}

export function isLatest(moment: Moment): boolean {
  return 'at' in moment && moment.at === LATEST;
}
