// Bundles all that runs outside synthesis, so that users need neither Docker nor a bundler.
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

await build({
  absWorkingDir: fileURLToPath(new URL('..', import.meta.url)),
  entryPoints: {
    'cdk-etcd': 'bin/cdk-etcd.ts',
    'cdk-etcd-agent': 'bin/cdk-etcd-agent.ts',
    'handlers/index': 'lib/handlers/index.ts',
  },
  outdir: 'bundles',
  bundle: true,
  platform: 'node',
  target: 'node20',
  // The SDK's ES modules shake down to a third of its CommonJS build.
  mainFields: ['module', 'main'],
  minify: true,
  logLevel: 'warning',
});
