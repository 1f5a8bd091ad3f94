import type { Command } from 'commander';

/** What follows `cdk-etcd`, for each command's `--help`. */
export const EXAMPLES = [
  'status Prod',
  'status Prod/Events --watch',
  'env Prod',
  'env Prod --client payments',
  'preflight Prod --template cdk.out',
  'watch Prod',
  'doctor --endpoints 10.0.1.5:2379 --cacert ca.pem --cert client.pem --key client-key.pem',
  'upgrade plan 3.4.24 3.6.14',
  'upgrade release 3.6.15',
  "history Prod /registry/namespaces/payments --since '1h ago'",
  "get Prod /config/ --prefix --at '10m ago'",
  'get etcd.db /config/app --print-value-only',
  "diff Prod --from '10m ago' --prefix /config/",
  'usage Prod --depth 3',
  "revert Prod --namespace payments --at '10m ago'",
  'revert Prod --prefix /config/ --revision 48213 --overwrite --dry-run',
  'snapshot save Prod --pin --reason before-the-change',
  'snapshot save --endpoints 10.0.1.5:2379 --to s3://backups/etcd --kms-key alias/backups',
  'snapshot list Prod',
  'snapshot fetch s3://backups/etcd --out etcd.db',
  "snapshot fetch Prod --out etcd.db --at '10m ago'",
  'snapshot verify s3://backups/etcd --identity key.txt',
  'snapshot prune s3://backups/etcd --keep 48 --daily 30 --dry-run',
  'snapshot pin s3://backups/etcd --reason audit',
  'snapshot unpin s3://backups/etcd',
  'restore Prod --at 2026-03-01T09:30:00Z',
  'restore Prod --snapshot etcd.db',
  'recover Prod',
  'unlock Prod --identity key.txt',
  'promote Standby --region us-west-2 --from Prod --from-region us-east-1',
  'promote Standby --region us-west-2 --primary-is-gone',
  'member replace Prod a-1',
  'migrate --from 10.0.1.5:2379 --to 10.0.2.5:2379 --prefix /registry/ --follow',
  'cutover Prod',
  'cutover Prod --undo',
  'exports check',
  'exports check Prod --template etcd.yaml',
  'exports sync',
  'exports sync Prod --template etcd.yaml',
] as const;

const OVERVIEW = `
Examples:
  cdk-etcd status Prod --region eu-west-1  # how is it, and what should I run next?
  eval "$(cdk-etcd env Prod)"              # then use etcdctl
  cdk synth && cdk-etcd preflight Prod     # what would this deploy do?

Exits 0 for success, 1 for a failure or a finding, and 2 for wrong usage.`;

export function addHelp(program: Command): void {
  program.addHelpText('after', OVERVIEW);
  for (const command of program.commands) addExamples(command, `${command.name()} `);
}

function addExamples(command: Command, path: string): void {
  for (const child of command.commands) addExamples(child, `${path}${child.name()} `);
  const lines = EXAMPLES.filter((example) => `${example} `.startsWith(path)).map((example) => `  cdk-etcd ${example}`);
  command.configureHelp({ showGlobalOptions: true }).addHelpText('after', ['\nExamples:', ...lines].join('\n'));
}
