import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

/** The folders of lib/ that each folder may import. Imports point one way. */
const mayImport = {
  model: [],
  os: ['model'],
  aws: ['model'],
  etcd: ['os', 'model'],
  heartbeat: ['aws', 'model'],
  snapshots: ['etcd', 'aws', 'os', 'model'],
  replication: ['snapshots', 'etcd', 'aws', 'os', 'model'],
  history: ['replication', 'snapshots', 'etcd', 'aws', 'os', 'model'],
  agent: ['history', 'replication', 'snapshots', 'heartbeat', 'etcd', 'aws', 'os', 'model'],
  handlers: ['snapshots', 'heartbeat', 'etcd', 'aws', 'os', 'model'],
  cli: ['history', 'replication', 'snapshots', 'heartbeat', 'etcd', 'aws', 'os', 'model'],
  constructs: ['model'],
};

const cdk = { regex: '^(aws-cdk-lib|constructs)(/|$)', message: 'Only lib/constructs may import the CDK.' };
const sdk = { regex: '^@aws-sdk/', message: 'Synthesis and the model load no SDK.' };
const io = { regex: '^(node:(fs|net|http|child_process|timers)|@grpc/)', message: 'The model does no I/O.' };

/** By depth, since a folder of the model may share its name with a layer. */
function layer(folder, depth) {
  const others = Object.keys(mayImport).filter((other) => other !== folder && !mayImport[folder].includes(other));
  const upward = {
    regex: `^(\\.\\./){${depth}}(${others.join('|')})/`,
    message: `lib/${folder} may import only: ${mayImport[folder].join(', ') || 'itself'}.`,
  };
  const packages = { constructs: [sdk], model: [cdk, sdk, io] }[folder] ?? [cdk];
  return {
    files: [`lib/${folder}/${'*/'.repeat(depth - 1)}*.ts`],
    rules: { 'no-restricted-imports': ['error', { patterns: [upward, ...packages] }] },
  };
}

export default defineConfig(
  { ignores: ['dist', 'bundles', 'cdk.out', '.cache'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ['**/*.mjs'],
    languageOptions: { globals: { process: 'readonly', console: 'readonly', fetch: 'readonly', URL: 'readonly' } },
  },
  {
    files: ['bin/**/*.ts', 'lib/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { files: ['test/**/*.ts'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
  Object.keys(mayImport).flatMap((folder) => [1, 2, 3, 4].map((depth) => layer(folder, depth))),
);
