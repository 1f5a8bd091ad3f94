import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from '@swc/core';
import type { App } from 'aws-cdk-lib';
import { ACCOUNT, REGION, ZONES_CONTEXT, type Sandbox } from '../sandbox';
import { succeeded } from './cluster-rig';

/** Deploys an app of examples/ with the real CLI, after the edits that its reader would make. Each must find its text. */
export async function deployExample(sandbox: Sandbox, name: string, edits: Record<string, string>): Promise<void> {
  let source = readFileSync(join(__dirname, '../../examples', name), 'utf8');
  for (const [text, replacement] of Object.entries(edits)) {
    if (!source.includes(text)) throw new Error(`${name} has no ${text}`);
    source = source.replaceAll(text, replacement);
  }
  const jsc = { parser: { syntax: 'typescript' }, target: 'es2022' } as const;
  const { code } = transformSync(source, { jsc, module: { type: 'commonjs' } });
  const before = { ...process.env };
  // As the CLI would tell an app that it ran.
  Object.assign(process.env, {
    CDK_DEFAULT_ACCOUNT: ACCOUNT,
    CDK_DEFAULT_REGION: REGION,
    CDK_CONTEXT_JSON: JSON.stringify(ZONES_CONTEXT),
    CDK_OUTDIR: mkdtempSync(join(sandbox.directory, 'assembly-')),
  });
  const exported = {} as { app: App };
  try {
    new Function('require', 'exports', code)(require, exported);
  } finally {
    process.env = before;
  }
  const { directory } = exported.app.synth();
  succeeded(await sandbox.cdk(['deploy', '**', '--app', directory, '--require-approval', 'never']));
}
