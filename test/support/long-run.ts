/** Set by `npm run test:long`, in which a scenario also plays the variations that `npm test` has no time for. */
export const LONG_RUN = 'LONG_RUN' in globalThis;
