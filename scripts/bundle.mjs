// Bundles all that runs outside synthesis, so that users need neither Docker nor a bundler.
import { copyFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { noticesFor } from './notices.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: {
    'cdk-etcd': 'bin/cdk-etcd.ts',
    'cdk-etcd-agent': 'bin/cdk-etcd-agent.ts',
    'handlers/index': 'lib/handlers/index.ts',
  },
  outdir: 'bundles',
  bundle: true,
  platform: 'node',
  target: 'node20',
  // esbuild can leave out what is unused only from the SDK's ES modules.
  mainFields: ['module', 'main'],
  // A real import() of node:http also loads all of fetch and the ES module loader.
  supported: { 'dynamic-import': false },
  // Names are left alone, for stack traces. Without comments and spaces, the source that a process holds is far smaller.
  minifyWhitespace: true,
  lineLimit: 120,
  metafile: true,
  logLevel: 'warning',
});

// On a Node without zstd, the CLI reads this from beside itself. The agent and the handlers run on Node 24.
copyFileSync(
  new URL('zstd.wasm', import.meta.resolve('@bokuweb/zstd-wasm')),
  new URL('../bundles/zstd.wasm', import.meta.url),
);

writeFileSync(new URL('../bundles/NOTICES.txt', import.meta.url), noticesFor(root, Object.keys(metafile.inputs)));
