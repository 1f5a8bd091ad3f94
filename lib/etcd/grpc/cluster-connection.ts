import { setTimeout as sleep } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import { messageOf, PermanentError } from '../../model/errors';
import { ALL_KEYS } from '../../model/replication/key-range';
import { BulkConnection, MAX_REPLY_BYTES } from './bulk-connection';
import { EtcdError, isStaleLogin, type Connection, type Target } from './connection';
import { DATA_METHODS } from './data-protocol';
import type { Method } from './method';

const GREETING_DEADLINE_MS = 5_000;
const CALL_DEADLINE_MS = 30_000;
const PASSING_CODES = [status.UNAVAILABLE, status.DEADLINE_EXCEEDED, status.CANCELLED, status.INTERNAL];
/** Troubles that pass, but that some versions send under another code. */
const PASSING_TEXTS = [
  'too many requests',
  'no leader',
  'leader changed',
  'timed out',
  'deadline exceeded',
  'context canceled',
  'request cancelled',
  // Since 3.4, while the leadership is being handed over. Earlier versions let the call time out.
  'proposal dropped',
  'stopped',
  // A learner's answer, which has been FAILED_PRECONDITION since 3.6.
  'not supported for learner',
  // From a member that has not yet heard the cluster's version.
  'not capable',
  // From a leader that is losing its place, when it is asked to renew a lease.
  'not a primary lessor',
];
/** Before 3.2.10 etcd gives this as INTERNAL, and every member would. */
const TOO_LONG_FOR_OLD_GRPC = /received message length \d+ exceeding/;

export interface ClusterOptions {
  /** What messages call it, such as `the source`. */
  readonly name: string;
  /** A key that the login may read. */
  readonly readableKey?: Buffer;
  /** How long a cluster that has answered before may be away. */
  readonly patienceMs?: number;
  /** -1 for no limit. */
  readonly maxReplyBytes?: number;
}

/** No member answered for as long as the caller would wait. */
export class UnreachableError extends Error {}

export function isRefusal(error: unknown, text: RegExp): error is EtcdError {
  return error instanceof EtcdError && text.test(error.message);
}

/** Whether another member, or the same one later, may do better. */
export function isPassing(error: unknown): boolean {
  if (!(error instanceof EtcdError) || TOO_LONG_FOR_OLD_GRPC.test(error.message)) return false;
  // The next try logs in anew.
  if (isStaleLogin(error.message)) return true;
  return PASSING_CODES.includes(error.code) || PASSING_TEXTS.some((text) => error.message.includes(text));
}

/** Talks to one member of a cluster at a time, and moves on when it fails. Calls must be safe to repeat. */
export class ClusterConnection {
  readonly name: string;
  private clusterId?: string;
  private current?: Promise<Connection>;
  private next = 0;
  private closed = false;

  constructor(
    readonly targets: readonly Target[],
    readonly options: ClusterOptions,
  ) {
    this.name = options.name;
  }

  /** In hexadecimal. Clusters that were started with the same token and peer URLs share one. */
  async id(): Promise<string> {
    await this.attempt(() => Promise.resolve());
    return BigInt(this.clusterId ?? 0).toString(16);
  }

  call<Request, Response>(method: Method<Request, Response>, request: Request): Promise<Response> {
    return this.attempt((connection) => connection.call(method, request, CALL_DEADLINE_MS));
  }

  /** Runs `work` on a member that serves, and again on the next if that one fails. */
  async attempt<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    let giveUpAt: number | undefined;
    for (let pauseMs = 20; ; pauseMs = Math.min(pauseMs * 2, 1000)) {
      if (this.closed) throw new PermanentError(`The connection to ${this.name} is closed.`);
      const current = (this.current ??= this.connect());
      try {
        return await work(await current);
      } catch (error) {
        // A call that loses its channel to another call's failure gets a plain Error.
        const wasCutOff = this.current !== current && /Channel (has been shut down|closed)/.test(messageOf(error));
        if (!wasCutOff && !isPassing(error) && !(error instanceof UnreachableError)) throw error;
        if (this.current === current) this.moveOn();
        giveUpAt ??= performance.now() + (this.options.patienceMs ?? 60_000);
        // A cluster that has never answered is more likely mistyped than restarting.
        if (this.clusterId === undefined || performance.now() >= giveUpAt) {
          throw new UnreachableError(`Cannot reach ${this.name}`, { cause: error });
        }
        await sleep(pauseMs);
      }
    }
  }

  /** Gives up the member in use. The next call logs in afresh, at the next one. */
  moveOn(): void {
    this.current?.then((connection) => connection.close()).catch(() => undefined);
    this.current = undefined;
  }

  close(): void {
    this.closed = true;
    this.moveOn();
  }

  private async connect(): Promise<Connection> {
    const reasons: string[] = [];
    while (reasons.length < this.targets.length && !this.closed) {
      const target = this.targets[this.next++ % this.targets.length] as Target;
      const connection = new BulkConnection(target, this.options.maxReplyBytes ?? MAX_REPLY_BYTES);
      try {
        await this.greet(connection);
        return connection;
      } catch (error) {
        connection.close();
        if (!(error instanceof EtcdError)) throw error;
        if (!isPassing(error) && error.code !== status.UNIMPLEMENTED) throw this.refusal(error);
        reasons.push(`${target.url}: ${error.message}`);
      }
    }
    throw new UnreachableError(reasons.join('; '));
  }

  /** One read proves the login, its permission and a quorum, and shows which cluster this is. */
  private async greet(connection: Connection): Promise<void> {
    const request = { key: this.options.readableKey ?? ALL_KEYS.key, countOnly: true };
    const { header } = await connection.call(DATA_METHODS.range, request, GREETING_DEADLINE_MS);
    this.clusterId ??= header.clusterId;
    if (header.clusterId !== this.clusterId) {
      throw new PermanentError(`${connection.target.url} is not in the cluster that ${this.name} was at first.`);
    }
  }

  private refusal(cause: EtcdError): PermanentError {
    const what = /user name is empty/.test(cause.message) ? 'a login is needed' : 'the login was refused';
    return new PermanentError(`Cannot read ${this.name}: ${what}`, { cause });
  }
}
