import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { ZONES_CONTEXT, type CdkResult, type Sandbox } from '../sandbox';

/** Synthesizes in this process, where the CDK is loaded already, and returns the cloud assembly's directory. */
export function synthesize(sandbox: Sandbox, build: (app: App) => void): string {
  const app = new App({ outdir: mkdtempSync(join(sandbox.directory, 'assembly-')), context: ZONES_CONTEXT });
  build(app);
  return app.synth().directory;
}

/** Runs the real `cdk deploy`, for all of the app's stacks unless some are named. */
export function deploy(sandbox: Sandbox, build: (app: App) => void, ...args: string[]): Promise<CdkResult> {
  const stacks = args.length > 0 ? args : ['--all'];
  return sandbox.cdk(['deploy', ...stacks, '--app', synthesize(sandbox, build), '--require-approval', 'never']);
}

export function destroy(sandbox: Sandbox, build: (app: App) => void): Promise<CdkResult> {
  return sandbox.cdk(['destroy', '--all', '--force', '--app', synthesize(sandbox, build)]);
}

/** The reasons that a stack's failed events give. */
export function failureReasons(sandbox: Sandbox, stack: string): string[] {
  const events = sandbox.stack(stack)?.events ?? [];
  return events.flatMap(({ status, reason }) => (status.endsWith('FAILED') && reason ? reason : []));
}
