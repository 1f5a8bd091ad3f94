export interface Figure {
  readonly what: string;
  readonly value: number;
  readonly unit: string;
  /** The figure must stay under this. */
  readonly limit?: number;
}

export type Benchmark = () => Promise<Figure[]>;

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;
}
