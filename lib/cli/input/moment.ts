import { InvalidArgumentError, Option, type Command } from 'commander';
import { messageOf } from '../../model/errors';
import { LATEST, parseTimeFrom, type Moment } from '../../model/history/moment';

const REVISION = /^[1-9]\d{0,14}$/;

export interface MomentOptions {
  readonly at?: string;
  readonly revision?: number;
}

/** For commander. */
export function time(text: string): string {
  try {
    return parseTimeFrom(Date.now(), text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

export function revision(text: string): number {
  if (REVISION.test(text.trim())) return Number(text);
  throw new InvalidArgumentError('Give a revision, such as 48213.');
}

export function timeOrRevision(text: string): Moment {
  return /^\d+$/.test(text.trim()) ? { revision: revision(text) } : { at: time(text) };
}

export function withMomentOptions(command: Command): Command {
  const at = new Option('--at <time>', `the moment: a time with its zone, '10m ago' or '${LATEST}'`);
  return command
    .addOption(at.argParser(time).conflicts('revision'))
    .option('--revision <number>', 'the moment just after this revision', revision);
}

export function momentOf({ at, revision }: MomentOptions): Moment | undefined {
  if (revision !== undefined) return { revision };
  return at === undefined ? undefined : { at };
}
