const shared = {
  testEnvironment: 'node',
  transform: { '\\.[tj]s$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  // These packages are ES modules only, which jest cannot require.
  transformIgnorePatterns: [
    '/node_modules/(?!(age-encryption|@noble|@scure|@peculiar|asn1js|pvtsutils|pvutils)/)',
    '/bundles/',
  ],
  // Examples import the package by its name, as users do.
  moduleNameMapper: { '^cdk-etcd$': '<rootDir>/lib/index.ts' },
  roots: ['<rootDir>/lib', '<rootDir>/test'],
};

/** Long scenarios that CI has no time for. It plays every other, so that a new or renamed one is not missed. */
const NOT_IN_CI = [
  'clients',
  'copies',
  'cutover',
  'destroy',
  'exact-restore',
  'exact-restore-alone',
  'examples',
  'existing-app',
  'expiry',
  'failed-start',
  'gray-failures',
  'guards',
  'idle',
  'idle-standby',
  'initial-data',
  'kubernetes',
  'long-log',
  'monitoring',
  'operator',
  'own-account',
  'point-in-time',
  'reshape-forward',
  'reshape-reverse',
  'sources',
  'supplied-versions',
];

/** It replays 20,000 locks in a long run. */
const STAGING = '**/stager.integration.test.ts';

export default {
  testTimeout: 60_000,
  // Scenarios spend much of their time waiting, so two fit on two cores.
  maxWorkers: 2,
  testSequencer: './scripts/scenarios-first.mjs',
  projects: [
    {
      ...shared,
      displayName: 'unit',
      testMatch: ['**/*.test.ts'],
      testPathIgnorePatterns: ['/test/(scenarios|package)/', '\\.(integration|long|host|faults)\\.test\\.ts$'],
    },
    { ...shared, displayName: 'integration', testMatch: ['**/*.integration.test.ts'] },
    {
      ...shared,
      displayName: 'scenarios',
      testMatch: ['**/test/scenarios/**/*.test.ts'],
      testPathIgnorePatterns: ['\\.(host|long)\\.test\\.ts$'],
    },
    {
      ...shared,
      displayName: 'long',
      testMatch: ['**/*.long.test.ts', '**/test/scenarios/{heartbeat,migration,restore,upgrade}.test.ts', STAGING],
      globals: { LONG_RUN: true, FULL_RUN: true },
    },
    {
      ...shared,
      displayName: 'ci',
      // The restore story ends with `recover`, in a long chapter.
      testMatch: ['**/*.long.test.ts', '**/test/scenarios/restore.test.ts'],
      testPathIgnorePatterns: NOT_IN_CI.map((name) => `/test/scenarios/${name}\\.long\\.test\\.ts$`),
      globals: { LONG_RUN: true },
    },
    { ...shared, displayName: 'host', testMatch: ['**/*.host.test.ts'] },
    { ...shared, displayName: 'package', testMatch: ['**/test/package/*.test.ts'] },
    { ...shared, displayName: 'faults', testMatch: ['**/*.faults.test.ts'] },
  ],
};
