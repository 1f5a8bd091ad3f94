import type { Context } from './type';

export interface Settle<T> {
  resolve(value: T): void;
  reject(error: Error): void;
}

/** Waits on the sandbox's clock until `begin` settles it, the time runs out or the operation is cancelled. */
export async function waitFor<T>(
  { cloud, cancelled }: Context,
  timeout: { ms: number; expire: (settle: Settle<T>) => void },
  begin?: (settle: Settle<T>) => (() => void) | void,
): Promise<T> {
  cancelled.throwIfAborted();
  const cleanUps: ((() => void) | void)[] = [];
  try {
    return await new Promise<T>((resolve, reject) => {
      const settle = { resolve, reject };
      const cancel = () => reject(cancelled.reason);
      cancelled.addEventListener('abort', cancel);
      cleanUps.push(() => cancelled.removeEventListener('abort', cancel));
      cleanUps.push(cloud.clock.after(timeout.ms, () => timeout.expire(settle)));
      cleanUps.push(begin?.(settle));
    });
  } finally {
    for (const cleanUp of cleanUps) cleanUp?.();
  }
}

export interface SignalWait {
  readonly count: number;
  readonly timeoutMs: number;
  readonly timeoutMessage: string;
  /** Whether a SUCCESS with this id counts. A FAILURE always does. */
  readonly counts?: (uniqueId: string) => boolean;
}

export function waitForSignals(context: Context, wait: SignalWait): Promise<void> {
  const { stack, resource } = context;
  let missing = wait.count;
  const expire = ({ reject }: Settle<void>) => reject(new Error(wait.timeoutMessage));
  return waitFor<void>(context, { ms: wait.timeoutMs, expire }, ({ resolve, reject }) =>
    stack.signals.listen(resource.logicalId, ({ status, uniqueId }) => {
      const received = `Received ${status} signal with UniqueId ${uniqueId}`;
      stack.addEvent(resource, received);
      if (status === 'FAILURE') reject(new Error(received));
      else if ((wait.counts?.(uniqueId) ?? true) && --missing === 0) resolve();
    }),
  );
}

/** Reads a duration of the form `PT#H#M#S`, in milliseconds. */
export function parseDuration(field: string, text: string, longestHours: number): number {
  const match = /^PT(?=.)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?$/.exec(text);
  if (!match) throw new Error(`${field} must be an ISO 8601 duration of the form PT#H#M#S, not ${text}`);
  const [, hours = 0, minutes = 0, seconds = 0] = match;
  const total = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
  if (total > longestHours * 3600) throw new Error(`${field} must be at most PT${longestHours}H, not ${text}`);
  return total * 1000;
}
