import { Command } from 'commander';
import { KNOWN_CHECKSUMS } from '../../model/upgrades/releases';
import { NEED_TEXTS, planUpgrade, type UpgradePlan } from '../../model/upgrades/upgrade-path';
import { releaseOf, supportedVersion } from '../../model/upgrades/version';
import { addWords, type GlobalOptions } from '../input/options';
import { table } from '../output/format';
import { print } from '../output/print';
import { releaseCommand } from './release';

interface PlanOptions {
  readonly via?: string[];
  readonly auth?: boolean;
  readonly allowDowngrade?: boolean;
}

export function upgradeCommand(): Command {
  const plan = new Command('plan')
    .summary('print the path from one etcd version to another')
    .description('Print the path from one etcd version to another. Exits 1, with the reason, if there is none.')
    .argument('<from>', 'the version that runs now, such as 3.4.23')
    .argument('<to>', 'the version to reach')
    .option('--via <versions>', 'releases to pass through where they qualify, with commas between', addWords)
    .option('--auth', "the cluster has etcd's auth switched on")
    .option('--allow-downgrade', 'allow a lower minor')
    .action(printPlan);
  return new Command('upgrade')
    .description('plan a change of etcd version')
    .addCommand(plan)
    .addCommand(releaseCommand());
}

function printPlan(from: string, to: string, options: PlanOptions, command: Command): void {
  const preferred = options.via?.map(readVia);
  const plan = planUpgrade(from, to, { preferred, authEnabled: options.auth, allowDowngrade: options.allowDowngrade });
  if (!plan.ok) {
    const refusal = { ...plan, fix: plan.fix.replace('allowDowngrade', '--allow-downgrade') };
    if (command.optsWithGlobals<GlobalOptions>().json) print(command, refusal, () => '');
    throw new Error(`${refusal.reason} ${refusal.fix}`);
  }
  const warnings = [...plan.warnings];
  if (plan.hops.length > 0 && !KNOWN_CHECKSUMS[plan.to]) {
    warnings.push(`The checksum of ${plan.to} is not built in. Give EtcdVersion.of its sha256.`);
  }
  const unused = preferred?.filter((version) => !plan.hops.some((hop) => hop.version === version)) ?? [];
  for (const version of unused)
    warnings.push(`--via ${version} is not used: it is off the path, or too old for the next hop.`);
  const path = plan.hops.length > 0 ? plan.hops.map(({ version }) => version) : [plan.to];
  const result = { path, ...plan, pointOfNoReturn: plan.pointOfNoReturn, warnings };
  print(command, result, () => planText({ ...plan, warnings }));
}

function readVia(text: string): string {
  try {
    return supportedVersion(releaseOf(text));
  } catch (cause) {
    throw new Error(`Cannot pass through '${text}'`, { cause });
  }
}

export function returnText(pointOfNoReturn: string | null | undefined): string {
  return pointOfNoReturn
    ? `Point of no return: when the last member starts on ${pointOfNoReturn}. Until then, the old binary can be put back.`
    : 'The old binary can be put back at any time.';
}

function planText({ from, hops, pointOfNoReturn, warnings }: UpgradePlan): string {
  if (hops.length === 0) return `Already on ${from}.`;
  const rows = hops.map(({ version, kind, needs }) => [
    version,
    kind,
    needs.map((need) => NEED_TEXTS[need]).join(', '),
  ]);
  return [
    [from, ...hops.map(({ version }) => version)].join(' -> '),
    table([['HOP', 'KIND', 'NEEDS'], ...rows]),
    returnText(pointOfNoReturn),
    ...warnings,
  ].join('\n\n');
}
