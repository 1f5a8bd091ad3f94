/** Throws as soon as the signal comes, even if the work is stuck. The work is left to end by itself. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  let onAbort = (): void => undefined;
  try {
    return await new Promise<T>((resolve, reject) => {
      work.then(resolve, reject);
      onAbort = (): void => reject(signal.reason as Error);
      if (signal.aborted) onAbort();
      signal.addEventListener('abort', onAbort);
    });
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
}

/** The same for a stream, which it passes through. */
export async function* untilAborted<T>(chunks: AsyncIterable<T>, signal: AbortSignal): AsyncGenerator<T> {
  const source = chunks[Symbol.asyncIterator]();
  try {
    for (let next; !(next = await unlessAborted(source.next(), signal)).done;) yield next.value;
  } finally {
    source.return?.().catch(() => undefined);
  }
}
