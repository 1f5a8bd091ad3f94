import * as z from 'zod';

/** Where members send their logs and figures. */
export const MonitoringConfig = z.looseObject({});
export type MonitoringConfig = z.infer<typeof MonitoringConfig>;
