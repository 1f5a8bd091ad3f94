const CALLS_AT_ONCE = 64;

/** Works on many items at once, but not on so many that etcd turns calls away. */
export async function inGroups<T>(items: readonly T[], work: (item: T) => Promise<void>): Promise<void> {
  for (let from = 0; from < items.length; from += CALLS_AT_ONCE) {
    await Promise.all(items.slice(from, from + CALLS_AT_ONCE).map(work));
  }
}
