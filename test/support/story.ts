import { ClusterRig, type RigOptions } from './cluster-rig';
import { FULL_RUN, LONG_RUN } from './long-run';

export { MEMBERS, STACK, succeeded } from './cluster-rig';

const CHAPTER_TIMEOUT_MS = 8 * 60_000;
const DIAGNOSTICS_TIMEOUT_MS = 30_000;

/** Jest's own timeout would end a chapter that hangs without a word of what it was waiting for. */
async function withinTime(work: Promise<void>, ms: number): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`The chapter did not end within ${ms / 1000} s`)), ms);
  });
  await Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/** A scenario about one cluster, told in chapters that build on each other. */
export class Story extends ClusterRig {
  private failedChapter?: string;

  constructor(options: RigOptions = {}) {
    super();
    beforeAll(() => this.start(options), CHAPTER_TIMEOUT_MS);
    afterAll(() => this.stop(), CHAPTER_TIMEOUT_MS);
  }

  /**
   * A test. If it fails, it prints what the stack and the machines logged, and the rest fail at once.
   * It also fails if IAM would have refused one of its calls.
   */
  chapter(title: string, body: () => Promise<void>, timeoutMs = CHAPTER_TIMEOUT_MS): void {
    const told = async () => {
      if (this.failedChapter) throw new Error(`This builds on "${this.failedChapter}", which failed`);
      this.failedChapter = title;
      await withinTime(body(), timeoutMs).catch(async (error) => {
        process.stderr.write(await this.diagnostics());
        throw error;
      });
      this.failedChapter = undefined;
      await this.sandbox.audit.throwIfAnyDenied();
    };
    test(title, told, timeoutMs + DIAGNOSTICS_TIMEOUT_MS);
  }

  /** A chapter that `npm test` has no time for. The story must hold without it. */
  longChapter(title: string, body: () => Promise<void>): void {
    if (LONG_RUN) this.chapter(title, body);
  }

  /** A chapter that CI has no time for either. */
  fullRunChapter(title: string, body: () => Promise<void>): void {
    if (FULL_RUN) this.chapter(title, body);
  }
}
