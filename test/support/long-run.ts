/** Set by `test:long` and `test:ci`, in which a scenario also plays the variations that `npm test` has no time for. */
export const LONG_RUN = 'LONG_RUN' in globalThis;

/** Set by `test:long` alone, which has no limit of time. */
export const FULL_RUN = 'FULL_RUN' in globalThis;
