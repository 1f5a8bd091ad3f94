import { format, parse, resolve } from 'node:path';
import type { Command } from 'commander';
import { checkExports } from '../../../model/exports/check';
import { formatExportsFile, type RecordedExport } from '../../../model/exports/file';
import { isKept } from '../../../model/exports/keep';
import { patchTemplate } from '../../../model/exports/patch';
import { recordImports } from '../../../model/exports/record';
import { isSettled } from '../../../model/exports/scopes';
import { exportsToPin, planPatch } from '../../../model/exports/sync';
import { parseTemplate } from '../../../model/exports/template';
import type { DeployedStack } from '../../../model/exports/types';
import { writeWholeFile } from '../../../os/files';
import { table } from '../../output/format';
import { readExportsFile } from './files';
import { loadTargets, type Proposal, type Target, type TargetOptions } from './targets';

export interface SyncOptions extends TargetOptions {
  readonly file: string;
  readonly out?: string;
  readonly pin?: string[];
}

interface StackSync {
  readonly stack: string;
  readonly region: string;
  readonly recorded: { name: string; value: string; importedBy: readonly string[]; pinned: boolean }[];
  readonly dropped: string[];
}

interface Patch {
  readonly file: string;
  /** The exports that were written into it. */
  readonly kept: string[];
  /** The imported exports that `check` would still not call safe. */
  readonly unresolved: string[];
}

export interface SyncReport {
  readonly file: string;
  readonly stacks: StackSync[];
  readonly patched?: Patch;
}

/** These files are for committing, so the umask decides who reads them. */
const SOURCE_FILE_MODE = 0o666;

/** Writes nothing until every answer is in, so a failed call can never drop an export from the file. */
export async function sync(options: SyncOptions, command: Command): Promise<SyncReport> {
  let file = await readExportsFile(options.file);
  const targets = await loadTargets(options, command);
  const out = patchedPath(targets, options, command);
  const imported = targets.flatMap(({ deployed }) => deployed?.imported ?? []);
  const stray = options.pin?.find((pin) => !imported.some(({ name, nested }) => name === pin && !nested));
  if (stray) throw new Error(`--pin names '${stray}', which is not an imported export of the stack.`);

  const stacks: StackSync[] = [];
  let patched: (Patch & { text: string }) | undefined;
  for (const { stackName, region, deployed, proposal } of targets) {
    if (!deployed) continue;
    if (deployed.imported.length > 0 && deployed.status.endsWith('_IN_PROGRESS')) {
      throw new Error(`${stackName} is ${deployed.status}, so its exports may be about to change. Wait for it.`);
    }
    const doomed = proposal ? exportsToPin(deployed, proposal.template, proposal.parameters) : [];
    // After a failed update the stack's template is not the one that its values came from.
    const known = isSettled(deployed.status) ? deployed : { ...deployed, template: {} };
    const recording = recordImports(file, known, new Set([...(options.pin ?? []), ...doomed]));
    file = recording.file;
    const recorded = recording.recorded.map(({ name, value, importedBy, pinned = false }) => {
      return { name, value, importedBy, pinned };
    });
    stacks.push({ stack: stackName, region, recorded, dropped: recording.dropped });
    if (proposal && out) patched = { file: out, ...patch(deployed, proposal, recording.recorded) };
  }

  if (patched) await writeWholeFile(patched.file, patched.text, { mode: SOURCE_FILE_MODE });
  await writeWholeFile(options.file, formatExportsFile(file), { mode: SOURCE_FILE_MODE });
  return {
    file: options.file,
    stacks,
    patched: patched && { file: patched.file, kept: patched.kept, unresolved: patched.unresolved },
  };
}

/** The original is never overwritten: the next sync needs it to let go of what is no longer imported. */
function patchedPath(targets: readonly Target[], options: SyncOptions, command: Command): string | undefined {
  const proposal = targets.length === 1 ? targets[0]?.proposal : undefined;
  if (options.out !== undefined && !proposal) command.error('error: --out needs --template and one stack');
  if (!proposal || (proposal.synthesized && options.out === undefined)) return undefined;
  const { dir, name, ext } = parse(proposal.path);
  const out = options.out ?? format({ dir, name: `${name}.patched`, ext });
  if ([proposal.path, options.file].some((path) => resolve(path) === resolve(out))) {
    command.error(`error: --out is ${out}, which sync reads. Give another path`);
  }
  if (Object.values(proposal.template.Outputs ?? {}).some(isKept)) {
    throw new Error(
      `${proposal.path} has kept exports in it already, which could never be dropped. Give the original.`,
    );
  }
  return out;
}

function patch(
  stack: DeployedStack,
  { path, text: original, template, parameters }: Proposal,
  recorded: readonly RecordedExport[],
): Omit<Patch, 'file'> & { text: string } {
  const keepings = planPatch(stack, template, parameters, recorded);
  const text = patchTemplate(original, keepings, path);
  const { exports } = checkExports(stack, parseTemplate(text, path), parameters);
  return {
    text,
    kept: keepings.map((keeping) => keeping.recorded.name),
    unresolved: exports.filter(({ verdict }) => verdict !== 'safe').map(({ name }) => name),
  };
}

export function syncText({ file, stacks, patched }: SyncReport): string {
  const rows = stacks.flatMap(({ recorded, dropped }) => [
    ...recorded.map(({ name, importedBy, pinned }) => [
      pinned ? 'pinned' : 'recorded',
      name,
      `imported by ${importedBy.join(', ')}`,
    ]),
    ...dropped.map((name) => ['dropped', name, 'no longer imported']),
  ]);
  const lines = [rows.length > 0 ? table(rows) : 'No export is imported.', `Wrote ${file}. Commit it.`];
  if (patched) lines.push(`Wrote ${patched.file}, which keeps ${patched.kept.length} of them. Deploy that template.`);
  if (patched?.unresolved.length) {
    lines.push(
      `Not known to be safe: ${patched.unresolved.join(', ')}. Run \`cdk-etcd exports check\` on it to see why.`,
    );
  }
  return lines.join('\n');
}
