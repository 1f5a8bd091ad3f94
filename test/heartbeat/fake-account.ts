import type * as z from 'zod';
import type { Bucket } from '../../lib/aws/bucket';
import type { Stacks } from '../../lib/aws/stacks';
import { Wait } from '../../lib/heartbeat/wait';
import { Worker } from '../../lib/heartbeat/worker';
import type { Attempt } from '../../lib/model/heartbeat/formats';

/** One wait's bucket and stack, in memory, for a test to move by hand. */
export class FakeAccount {
  readonly objects = new Map<string, string>();
  readonly links = new Map<string, string>();
  readonly signals: { link: string; id: string; succeeded: boolean }[] = [];
  readonly down = new Set<'s3' | 'cloudformation'>();
  readonly said: string[] = [];
  /** What a signal's id must match. */
  idPattern = /./;
  stackStatus = 'UPDATE_IN_PROGRESS';
  /** Runs before each call, so that a test can move the stack between two of them. */
  beforeCall?: (service: string) => void;
  calls = 0;
  readonly wait: Wait;
  private chain: readonly string[] = [];

  constructor() {
    const { objects } = this;
    const s3 = <T>(answer: () => T): Promise<T> => this.call('s3', answer);
    const stored = <T>(key: string, parse: (text: string) => T) =>
      s3(() => (objects.has(key) ? { value: parse(objects.get(key)!), etag: '', ageSeconds: 0 } : undefined));
    const bucket: Partial<Bucket> = {
      url: (key) => `s3://bucket/${key}`,
      readText: (key) => stored(key, String),
      read: <T>(key: string, schema: z.ZodType<T>) => stored(key, (text) => schema.parse(JSON.parse(text))),
      write: (key, value) => s3(() => void objects.set(key, JSON.stringify(value))),
      create: (key, value) => s3(() => !objects.has(key) && Boolean(objects.set(key, JSON.stringify(value)))),
    };
    const stacks: Partial<Stacks> = {
      status: () => this.call('cloudformation', () => this.stackStatus),
      resourceStatus: (_, link) => this.call('cloudformation', () => this.links.get(link)),
      signal: (_, link, id, succeeded) => this.call('cloudformation', () => this.receive(link, id, succeeded)),
    };
    this.wait = new Wait(bucket as Bucket, '', stacks as Stacks);
  }

  /** Writes an attempt and, unless `status` is null, puts its first link in that status. */
  open(id: string, terms: Partial<Attempt> = {}, status: string | null = 'CREATE_IN_PROGRESS'): Attempt {
    const limits = { handOverSeconds: 39_600, heartbeatTimeoutSeconds: 600 };
    const attempt: Attempt = { format: 1, id, stackId: 'stack', links: ['Wait1'], inputs: 'a', ...limits, ...terms };
    this.objects.set('attempt.json', JSON.stringify(attempt));
    this.chain = attempt.links;
    this.links.clear();
    if (status) this.links.set(attempt.links[0]!, status);
    return attempt;
  }

  worker(inputs: string | null = 'a'): Worker {
    return new Worker(this.wait, { inputs: inputs ?? undefined, retryMs: 1, say: (text) => this.said.push(text) });
  }

  work(attempt: string, name: 'heartbeat' | 'outcome'): any {
    return JSON.parse(this.objects.get(`work/${attempt}/${name}.json`) ?? 'null');
  }

  private receive(link: string, id: string, succeeded: boolean): void {
    if (!this.idPattern.test(id)) throw Object.assign(new Error('UniqueId is not valid'), { name: 'ValidationError' });
    this.signals.push({ link, id, succeeded });
    if (this.links.get(link) !== 'CREATE_IN_PROGRESS') return;
    this.links.set(link, succeeded ? 'CREATE_COMPLETE' : 'CREATE_FAILED');
    const next = this.chain[this.chain.indexOf(link) + 1];
    if (succeeded && next) this.links.set(next, 'CREATE_IN_PROGRESS');
  }

  private async call<T>(service: 's3' | 'cloudformation', answer: () => T): Promise<T> {
    this.calls++;
    this.beforeCall?.(service);
    if (this.down.has(service)) throw new Error(`${service} is down`);
    return answer();
  }
}
