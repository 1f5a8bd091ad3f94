interface Keyed {
  readonly key: Buffer;
  readonly value?: Buffer;
}

/** At least one side is there. */
export interface Pair<Left, Right> extends Keyed {
  readonly left?: Left;
  readonly right?: Right;
}

/** Joins two scans by key. Nothing is given out until both sides have been read beyond it, or to their end. */
export async function* pairKeys<Left extends Keyed, Right extends Keyed>(
  leftPages: AsyncIterable<readonly Left[]> | Iterable<readonly Left[]>,
  rightPages: AsyncIterable<readonly Right[]> | Iterable<readonly Right[]>,
): AsyncGenerator<Pair<Left, Right>[]> {
  const [lefts, rights] = [new Cursor(leftPages), new Cursor(rightPages)];
  for (;;) {
    await Promise.all([lefts.fill(), rights.fill()]);
    const pairs: Pair<Left, Right>[] = [];
    while (!lefts.needsFilling && !rights.needsFilling) {
      const [left, right] = [lefts.head, rights.head];
      const order = left && right ? left.key.compare(right.key) : left ? -1 : 1;
      const key = (order <= 0 ? left : right)?.key;
      if (!key) break;
      pairs.push({ key, left: order <= 0 ? lefts.take() : undefined, right: order >= 0 ? rights.take() : undefined });
    }
    if (pairs.length === 0) return;
    yield pairs;
  }
}

class Cursor<T> {
  private readonly pages: AsyncIterator<readonly T[]> | Iterator<readonly T[]>;
  private page: readonly T[] = [];
  private index = 0;
  private ended = false;

  constructor(pages: AsyncIterable<readonly T[]> | Iterable<readonly T[]>) {
    this.pages = Symbol.asyncIterator in pages ? pages[Symbol.asyncIterator]() : pages[Symbol.iterator]();
  }

  get head(): T | undefined {
    return this.page[this.index];
  }

  get needsFilling(): boolean {
    return !this.ended && this.index >= this.page.length;
  }

  take(): T | undefined {
    return this.page[this.index++];
  }

  async fill(): Promise<void> {
    while (this.needsFilling) {
      const next = await this.pages.next();
      if (next.done) this.ended = true;
      else [this.page, this.index] = [next.value, 0];
    }
  }
}
