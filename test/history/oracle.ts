import { blindStretches, excusesOf } from './excuses';
import { LATEST, type Moment } from './moment';
import { apply, instant, keyDifferences, keysAt, overlap, showAccess, widen } from './record';
import type { Contents, Keys, Lease, Life, Revision, Span } from './record';

/** How far a restore may be from its moment. */
const DOUBT_MS = 1_000;
/** A lease that ends within this may be gone before anybody has asked for its TTL, and then gets the stand-in. */
const BRIEF_LEASE = { withinMs: 1_500, seconds: 60 };

export type Outcome =
  | { readonly refusal: string }
  /** `revision` is the one that the product says it holds. */
  | { readonly revision: number; readonly contents: Contents };

/** Where a moment lies in the record, and the revisions that may stand for it. */
export interface Place extends Span {
  readonly life: Life;
  readonly least: number;
  readonly most: number;
}

export type ShowSpan = (span: Span) => string;

/** `latest` is for a log that has settled. */
export function placeOf(lives: readonly Life[], moment: Moment): Place {
  if ('revision' in moment) {
    const life = lives.findLast(({ revisions }) => revisions[0]!.revision <= moment.revision)!;
    const { fromMs, toMs, revision } = revisionOf(life, moment.revision)!;
    return { life, fromMs, toMs, least: revision, most: revision };
  }
  if (moment.at === LATEST) {
    const life = lives.at(-1)!;
    const { fromMs, revision } = revisionOf(life, life.settledRevision!)!;
    return { life, fromMs, toMs: life.toMs, least: revision, most: life.revisions.at(-1)!.revision };
  }
  const atMs = Date.parse(moment.at);
  const life = lives.findLast(({ fromMs }) => fromMs <= atMs) ?? lives[0]!;
  const { revisions } = life;
  const least = (revisions.findLast(({ toMs }) => toMs <= atMs - DOUBT_MS) ?? revisions[0]!).revision;
  const most = (revisions.find(({ fromMs }) => fromMs > atMs)?.revision ?? revisions.at(-1)!.revision + 1) - 1;
  return { life, ...instant(atMs), least, most };
}

/** Why a restore to this moment may be refused, if it may. */
export function excuseFor(lives: readonly Life[], moment: Moment): string | undefined {
  if ('at' in moment && moment.at === LATEST) return undefined;
  const place = placeOf(lives, moment);
  return excusesOf(place.life).find((each) => overlap(each, place) && ('at' in moment || !each.isOnlyForTimes))?.why;
}

/** All that is wrong with the outcome of a restore. */
export function judge(lives: readonly Life[], moment: Moment, outcome: Outcome, show: ShowSpan): string[] {
  if ('refusal' in outcome) return excuseFor(lives, moment) ? [] : [`refusal: without cause: ${outcome.refusal}`];
  const place = placeOf(lives, moment);
  const { contents } = outcome;
  const matching = revisionsWith(place.life, contents.keys).filter(
    ({ revision }) => revision >= place.least && revision <= place.most,
  );
  const held = matching.find(({ revision }) => revision === outcome.revision) ?? matching[0];
  if (!held) return [`keys: ${describeWrongKeys(lives, place, outcome, show)}`];
  const leases = leaseProblems(place, contents, show);
  return [
    ...(held.revision === outcome.revision ? [] : [`label: it says ${outcome.revision}, and holds ${held.revision}`]),
    ...leases.slice(-3).map((each) => `leases (${leases.length} are wrong): ${each}`),
    ...accessProblems(place, held, contents, show).map((each) => `access: ${each}`),
  ];
}

function revisionOf({ revisions }: Life, revision: number): Revision | undefined {
  return revisions[revision - revisions[0]!.revision];
}

function revisionsWith({ revisions }: Life, wanted: Keys): Revision[] {
  const keys: Keys = new Map();
  return revisions.filter((revision) => {
    apply(keys, revision);
    return keys.size === wanted.size && [...keys].every(([key, { facts }]) => wanted.get(key)?.facts === facts);
  });
}

function describeWrongKeys(
  lives: readonly Life[],
  { life, least, most }: Place,
  { revision, contents }: Extract<Outcome, { revision: number }>,
  show: ShowSpan,
): string {
  const due = `generation ${life.number} was at revision ${least} to ${most}`;
  const found = lives.flatMap((each) => revisionsWith(each, contents.keys).map((held) => ({ ...held, of: each })));
  const held = found.find((each) => each.revision === revision) ?? found[0];
  if (held) {
    const next = revisionOf(held.of, held.revision + 1);
    const times = `written ${show(held)}${next ? `, and the next ${show(next)}` : ''}`;
    return `${due}, but it holds revision ${held.revision} of generation ${held.of.number}, ${times}`;
  }
  const differences = keyDifferences(contents.keys, keysAt(life, revision));
  return `${due}, but no revision had these keys. It says ${revision}, where ${differences.length} differ: ${differences.slice(0, 5).join('; ')}`;
}

function leaseProblems(place: Place, { keys, leases, readWithinMs }: Contents, show: ShowSpan): string[] {
  const { life } = place;
  const blind = blindStretches(life);
  const doubt = widen(place, DOUBT_MS);
  const spans = [doubt, ...blind.filter((each) => overlap(each, doubt))];
  const fromMs = Math.min(...spans.map((each) => each.fromMs));
  const toMs = Math.max(...spans.map((each) => each.toMs));
  const withKeys = new Set([...keys.values()].map(({ lease }) => lease));

  const problemOf = ({ id, seconds, granted, ended }: Lease): string | undefined => {
    const restored = leases.get(id);
    const lifetime = { fromMs: granted.fromMs, toMs: ended?.toMs ?? Infinity };
    if (restored === undefined) {
      if ((seconds ?? 0) * 1000 <= readWithinMs) return undefined;
      if (withKeys.has(id)) return 'is missing, and has a key';
      return granted.toMs < fromMs && (ended?.fromMs ?? Infinity) > toMs ? 'is missing' : undefined;
    }
    if (!withKeys.has(id) && !overlap(lifetime, { fromMs, toMs })) return 'is there';
    if (seconds === undefined || restored === seconds) return undefined;
    const seenFromMs = Math.max(
      granted.toMs,
      ...blind.filter((each) => overlap(each, granted)).map((each) => each.toMs),
    );
    const wasBrief = (ended?.fromMs ?? life.toMs) - seenFromMs < BRIEF_LEASE.withinMs;
    return wasBrief && restored === BRIEF_LEASE.seconds ? undefined : `has a TTL of ${restored}`;
  };
  const strangers = [...leases.keys()].filter((id) => !life.leases.some((lease) => lease.id === id));
  return [
    ...strangers.map((id) => `${id} is there, and generation ${life.number} never had it`),
    ...life.leases.flatMap((lease) => {
      const [problem, end] = [problemOf(lease), lease.ended ? `ended ${show(lease.ended)}` : 'never ended'];
      return problem ? `${lease.id} ${problem}: granted ${show(lease.granted)} for ${lease.seconds} s, ${end}` : [];
    }),
  ];
}

function accessProblems(place: Place, held: Revision, { access }: Contents, show: ShowSpan): string[] {
  const changes = place.life.accessChanges;
  const allowed = changes.filter(({ fromMs }, index) => {
    const next = changes[index + 1];
    if (next && next.afterRevision < held.revision) return false;
    return overlap({ fromMs, toMs: next?.toMs ?? Infinity }, widen(place, DOUBT_MS));
  });
  const restored = showAccess(access);
  if (allowed.some((each) => showAccess(each.access) === restored)) return [];
  const source = changes.findLast((each) => showAccess(each.access) === restored);
  const due = allowed.map((each) => `[${showAccess(each.access)}] from ${show(each)}`).join(' or ');
  return [`it has [${restored}], ${source ? `as from ${show(source)}` : 'as never'}, and should have ${due}`];
}
