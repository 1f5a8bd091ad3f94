import { SKIP_REASONS, type Skipped } from '../../../model/revert/messages';
import type { PlannedWrite } from '../../../model/revert/plan';
import { showKeyField, type KeyFields } from '../../output/values';

/** Of each kind, before the question. */
export const MOST_LINES = 50;

/** The shape of `--json`. */
export interface RevertResult {
  /** Of the moment. */
  readonly revision: number;
  readonly dryRun: boolean;
  /** In the order in which they were made, or would be. */
  readonly writes: readonly (KeyFields & Pick<PlannedWrite, 'action'>)[];
  readonly skipped: readonly (KeyFields & Pick<Skipped, 'reason'>)[];
  readonly notes: readonly string[];
  /** The command, once anything has been written. */
  readonly undo: string | null;
}

function section(heading: string, lines: readonly string[], most: number): string[] {
  const more = lines.length > most ? [`and ${lines.length - most} more, which --dry-run lists`] : [];
  return lines.length > 0 ? [[heading, ...lines.slice(0, most), ...more].join('\n  ')] : [];
}

function skippedSections(skipped: RevertResult['skipped'], most: number): string[] {
  return Object.entries(SKIP_REASONS).flatMap(([reason, why]) => {
    const keys = skipped.filter((each) => each.reason === reason);
    return section(`Leave alone, because ${why} (${keys.length}):`, keys.map(showKeyField), most);
  });
}

export function planText({ revision, writes, skipped, notes }: RevertResult, most = Infinity): string {
  const actions = Object.entries({ create: 'Create', change: 'Change', delete: 'Delete' }).flatMap(
    ([action, heading]) => {
      const keys = writes.filter((each) => each.action === action);
      return section(`${heading} (${keys.length}):`, keys.map(showKeyField), most);
    },
  );
  const couldOverwrite = skipped.some(({ reason }) => reason === 'changed' || reason === 'created');
  return [
    writes.length > 0
      ? `To take these keys back to revision ${revision}:`
      : `There is nothing to write for revision ${revision}.`,
    ...actions,
    ...skippedSections(skipped, most),
    ...(couldOverwrite
      ? ['--overwrite would also change back what has been changed, and delete what has been created.']
      : []),
    ...section('Mind that:', notes, most),
  ].join('\n');
}

/** `missed` are those of the plan's writes that were not made. */
export function outcomeText({ revision, writes, undo }: RevertResult, missed: RevertResult['skipped']): string {
  return [
    `Took ${writes.length === 1 ? '1 key' : `${writes.length} keys`} back to revision ${revision}.`,
    ...skippedSections(missed, Infinity),
    ...(missed.length > 0 ? ['Run it again for a new plan.'] : []),
    ...(undo ? [`To undo it: ${undo}`] : []),
  ].join('\n');
}
