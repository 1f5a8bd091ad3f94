import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { median, type Figure } from './benchmark';

const ROOT = join(__dirname, '../..');
const RUNS = 11;

const appWith = (more: string) => `
  const { App, Stack } = require('aws-cdk-lib');
  const app = new App();
  const stack = new Stack(app, 'Main', { env: { account: '123456789012', region: 'eu-west-1' } });
  const vpc = new (require('aws-cdk-lib/aws-ec2').Vpc)(stack, 'Vpc');
  ${more}
  app.synth();`;

const IMPORT = "const { EtcdCluster, EtcdVersion } = require('./dist');";
const CLUSTER = `${IMPORT} new EtcdCluster(stack, 'Etcd', { vpc, version: EtcdVersion.of('3.6.14') });`;
const FUNCTION = `
  const { Code, Function, Runtime } = require('aws-cdk-lib/aws-lambda');
  new Function(stack, 'Function', { runtime: Runtime.NODEJS_24_X, handler: 'a.b', code: Code.fromAsset('scripts') });`;

/** A whole process, so that loading the library counts, as does hashing and copying its assets. */
function secondsFor(source: string): number {
  const outdir = mkdtempSync(join(tmpdir(), 'bench-synthesis-'));
  const began = performance.now();
  execFileSync(process.execPath, ['--eval', source], { cwd: ROOT, env: { CDK_OUTDIR: outdir } });
  const seconds = (performance.now() - began) / 1000;
  rmSync(outdir, { recursive: true });
  return seconds;
}

export async function synthesis(): Promise<Figure[]> {
  execFileSync('npm', ['run', 'build'], { cwd: ROOT, stdio: 'pipe' });
  const apps = ['', IMPORT, CLUSTER, FUNCTION, FUNCTION + CLUSTER].map(appWith);
  const rounds = Array.from({ length: RUNS }, () => apps.map(secondsFor));
  const added = (index: number, base = 0) => median(rounds.map((round) => round[index]! - round[base]!));
  return [
    { what: 'An app with a VPC', value: median(rounds.map(([without]) => without!)), unit: 's' },
    { what: 'What importing the library adds', value: added(1), unit: 's' },
    { what: 'What that and a cluster add', value: added(2), unit: 's' },
    { what: 'What they add to an app with a Lambda function', value: added(4, 3), unit: 's' },
  ];
}
