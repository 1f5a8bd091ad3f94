import type { Target } from '../../../lib/etcd/grpc/connection';
import type { Generation, Staged } from '../../../lib/model/state/record';
import type { Moment } from '../moment';

export interface Settings {
  /** 0 ships the log, and 1 stands in for it. */
  readonly rank: number;
  readonly volumeRoot: string;
  readonly releasesDirectory: string;
  /** Everything is encrypted to this key, so that whoever has it can restore. */
  readonly keyPath: string;
  readonly bucket: string;
  readonly maxDelayMs: number;
  readonly version: string;
  readonly toolVersion: string;
}

export interface Serving {
  readonly target: Target;
  readonly dataDirectory: string;
  readonly generation: Generation;
}

export interface StageOrder {
  readonly volumeRoot: string;
  readonly token: string;
  readonly revisionFloor: number;
  /** Without one, the newest snapshot. */
  readonly moment?: Moment;
}

export type Staging = { readonly staged: Staged } | { readonly refusal: string };

export interface Commands {
  /** With nothing, the cluster is fenced. */
  serve(serving?: Serving): Promise<void>;
  snapshot(): Promise<void>;
  stage(order: StageOrder): Promise<Staging>;
}

export interface Order {
  readonly id: number;
  readonly command: keyof Commands;
  readonly argument?: unknown;
}

export type News =
  | { readonly kind: 'log'; readonly atMs: number; readonly text: string }
  | { readonly kind: 'stall'; readonly fromMs: number; readonly toMs: number }
  | { readonly kind: 'snapshot'; readonly fromMs: number; readonly toMs: number; readonly wasAskedFor: boolean };

export type Message = News | { readonly kind: 'reply'; readonly id: number; result?: unknown; error?: string };

/** A process or a write that is held up for this long shows that the machine is overloaded. */
export const STALL_MS = 500;
