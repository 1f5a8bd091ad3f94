import { excusesOf } from './excuses';
import { LATEST, type Moment } from './moment';
import { placeOf } from './oracle';
import { instant, type Life, type Span } from './record';

type Line = Span & { readonly what: string };

/** Tells the story of a history that failed, in seconds from its start. */
export class Diary {
  private readonly startMs = Date.now();
  private readonly notes: Line[] = [];

  readonly show = ({ fromMs, toMs }: Span): string =>
    [...new Set([fromMs, toMs])].map((ms) => ((ms - this.startMs) / 1000).toFixed(3)).join('..');

  note(what: string, atMs = Date.now()): void {
    this.notes.push({ ...instant(atMs), what });
  }

  showMoment(lives: readonly Life[], moment: Moment): string {
    if ('revision' in moment) return `revision ${moment.revision} (${this.show(placeOf(lives, moment))})`;
    return moment.at === LATEST ? LATEST : `${moment.at} (${this.show(placeOf(lives, moment))})`;
  }

  tell(lives: readonly Life[]): string {
    const lines = [...this.notes, ...lives.flatMap(linesOf)].sort((a, b) => a.fromMs - b.fromMs);
    const told = lines.map((line) => `${this.show(line).padEnd(16)} ${line.what}`);
    return [`In seconds from ${new Date(this.startMs).toISOString()}:`, ...told].join('\n');
  }
}

function linesOf(life: Life): Line[] {
  const { number, revisions, troubles, accessChanges, compactions } = life;
  const headAt = (atMs: number) => revisions.findLast(({ toMs }) => toMs <= atMs)?.revision;
  const withRevisions = (line: Line): Line => ({
    ...line,
    what: `${line.what} (revisions ${headAt(line.fromMs)} to ${headAt(line.toMs)})`,
  });
  const excuses = excusesOf(life).map(({ fromMs, toMs, why }) => ({
    fromMs: Math.max(fromMs, life.fromMs),
    toMs: Math.min(toMs, life.toMs),
    what: `may refuse: ${why}`,
  }));
  return [
    ...[{ ...life, what: `generation ${number} serves` }, ...troubles, ...excuses].map(withRevisions),
    ...accessChanges.slice(1).map((change) => ({ ...change, what: `${change.what} after ${change.afterRevision}` })),
    ...compactions.map((span) => ({ ...span, what: `compaction, with the head at ${headAt(span.fromMs)}` })),
  ];
}
