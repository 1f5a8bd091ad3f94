// Sets a fresh clone up, then runs a command: `node scripts/with-tools.mjs TASK [arguments]`.
// A task is install, demo, bench, simulate, or some of the projects in jest.config.mjs, joined by commas.
// Plain JavaScript, because nothing is installed yet.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function run(program, args, options = {}) {
  const { status, stdout, error } = spawnSync(program, args, { stdio: 'inherit', encoding: 'utf8', ...options });
  if (error) console.error(`Cannot run ${program}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
  return stdout;
}

function modified(path) {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

// The lock file pins the SDK, so its warning about later releases on Node 20 does not apply.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const [task, ...rest] = process.argv.slice(2);
const tsx = (...args) => [process.execPath, ['--import', 'tsx', ...args]];

if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  console.error('Installing packages');
  run('npm', ['ci', '--ignore-scripts', '--loglevel=error']);
}
if (task === 'install') process.exit(0);
if (task === 'simulate') {
  // It needs no tools. As one bundle it runs several times faster than under tsx.
  const outfile = 'node_modules/.cache/simulate.cjs';
  const { buildSync } = await import('esbuild');
  buildSync({ entryPoints: ['test/simulation/main.ts'], outfile, bundle: true, platform: 'node', sourcemap: true });
  run(process.execPath, ['--enable-source-maps', outfile, ...rest]);
  process.exit(0);
}
mkdirSync('node_modules/.cache', { recursive: true });
const onHostTier = task === 'host' || task === 'faults';
run(...tsx('test/sandbox/tools/fetch.ts', ...(onHostTier ? [`--${task}`] : [])));
if (task === 'package') run('npm', ['pack', '--loglevel=warn', '--pack-destination', 'node_modules/.cache']);
else run(process.execPath, ['scripts/bundle.mjs']);

if (task === 'demo') {
  // Ctrl-C reaches the demo too, which then cleans up. This process waits for that.
  process.on('SIGINT', () => undefined);
  run(...tsx('test/demo/main.ts', ...rest));
} else if (task === 'bench') {
  run(...tsx('test/bench/main.ts', ...rest));
} else {
  // Tests run on Node 24, as nodes and Lambdas do. What users run, `cdk` and `cdk-etcd`, stays on this Node.
  const printNode24 = "require('./test/sandbox/tools').ensureTools().then((tools) => console.log(tools.node24))";
  const node24 = run(process.execPath, ['--require', 'tsx/cjs', '--eval', printNode24], { stdio: 'pipe' }).trim();
  const jest = [node24, 'node_modules/jest/bin/jest.js', ...rest, '--selectProjects', ...task.split(',')];
  const [program, ...args] = onHostTier ? ['scripts/in-private-network.sh', ...jest] : jest;
  // An App with no outdir makes one in TMPDIR, and under jest never removes it.
  const TMPDIR = mkdtempSync(join(tmpdir(), 'jest-'));
  process.on('exit', () => rmSync(TMPDIR, { recursive: true, force: true }));
  // A newer CDK's own template linter takes seconds for each synthesis. cfn-lint checks the examples instead.
  run(program, args, {
    env: { CDK_VALIDATION: 'false', ...process.env, TMPDIR, CDK_ETCD_USER_NODE: process.execPath },
  });
}
