/** Runs each piece of work after the last has ended, however that ended. */
export class WorkQueue {
  private last: Promise<unknown> = Promise.resolve();
  private length = 0;

  get isEmpty(): boolean {
    return this.length === 0;
  }

  add<T>(work: () => Promise<T>): Promise<T> {
    this.length++;
    const result = this.last.then(work).finally(() => this.length--);
    this.last = result.catch(() => undefined);
    return result;
  }
}
