import type { OfferedAccess } from '../state/record';
import type { Reports } from '../state/status';
import type { Observation } from './decide/observation';
import type { Heard } from './deploy-watch';
import type { EtcdReadings } from './etcd-view';
import type { JobNews } from './jobs';

/** Lengths of time go by the steady clock. Only what other machines must understand goes by the wall's, which can be set. */
export interface Now {
  readonly steadyMs: number;
  readonly wallMs: number;
}

/** From AWS. What cannot be read is unknown, so there are always these. */
export interface StateReadings extends Pick<Observation, 'spec' | 'record' | 'request'> {
  readonly heard: Heard;
}

/** Of etcd's systemd unit. */
export interface UnitReading {
  /** Started and not since stopped, though it may be between two tries. */
  readonly active: boolean;
  /** How often it has exited with an error since it was started. */
  readonly crashes: number;
}

type AsRead =
  'self' | 'architecture' | 'addressReady' | 'volume' | 'disk' | 'stackStatus' | 'departures' | 'freshToken';

/** What one round was told, with nothing made of it. The optional parts are read only when `questions.ts` asks for them. */
export interface Readings extends StateReadings, Pick<Observation, AsRead> {
  readonly reports?: Reports;
  readonly etcd: EtcdReadings;
  readonly unit: UnitReading;
  readonly isMisaddressed?: boolean;
  readonly exitReason?: string;
  readonly access?: OfferedAccess;
  readonly isAuthOn?: boolean;
  readonly jobs: JobNews;
}
