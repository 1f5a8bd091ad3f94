import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../model/errors';
import { STATE_KEYS } from '../../model/layout';
import { chooseWorker, type ClusterView } from '../../model/restore/rebuild';
import type { EncryptionConfig } from '../../model/snapshots/config';
import { REQUEST_FORMAT, type Answer, type OperatorRequest } from '../../model/state/operator-request';
import { conditionOf, workingStatus } from '../../model/state/status';
import { REQUEST_LIFE_SECONDS } from '../../model/state/stored-request';
import type { FoundCluster } from './find';

const RENEW_MS = 20_000;
const POLL_MS = 500;
const STALL_MINUTES = 30;

type Body<Kind = OperatorRequest> = Kind extends OperatorRequest
  ? { [Field in keyof Kind as Exclude<Field, 'format' | 'id' | 'generation' | 'lifeSeconds'>]: Kind[Field] }
  : never;

export async function viewOf({ state, spec }: FoundCluster): Promise<ClusterView> {
  const [record, reports] = await Promise.all([state.readRecord(), state.readReports(spec.members)]);
  if (!record) throw new Error(`${state.bucket.url(STATE_KEYS.record)} is missing. Restore its last version.`);
  return { members: spec.members, record: record.value, reports };
}

/** Looks at the cluster until `waitsFor` names nothing. A terminal is told each change, and with `tellsAll` a pipe too. */
export async function waitOn(
  cluster: FoundCluster,
  waitsFor: (view: ClusterView) => string | undefined,
  { pollMs = POLL_MS, tellsAll = false } = {},
): Promise<ClusterView> {
  let last = { reason: '', atMs: Date.now() };
  for (; ; await sleep(pollMs)) {
    const view = await viewOf(cluster).catch((error: unknown) => `the state bucket: ${messageOf(error)}`);
    const reason = typeof view === 'string' ? view : waitsFor(view);
    if (reason === undefined) return view as ClusterView;
    // A silent member's age changes with every look, and is no progress.
    if (reason.replace(/\d+ s\b/g, '') !== last.reason.replace(/\d+ s\b/g, '')) {
      last = { reason, atMs: Date.now() };
      if (tellsAll || process.stderr.isTTY) console.error(`Waiting for ${reason}`);
    }
    if (Date.now() - last.atMs > STALL_MINUTES * 60_000) {
      throw new Error(`Gave up after ${STALL_MINUTES} minutes of waiting for ${reason}. See cdk-etcd status.`);
    }
  }
}

/** The cluster's one request, for as long as this command holds it. */
export class PlacedRequest {
  private writing: Promise<unknown> = Promise.resolve();

  /** Places the request, and withdraws it when `work` ends or the user interrupts. */
  static async during<T>(
    cluster: FoundCluster,
    { record }: ClusterView,
    body: Body & { readonly id?: string },
    work: (request: PlacedRequest) => Promise<T>,
  ): Promise<T> {
    if (!record.generation) throw new Error('The cluster has not begun to form.');
    const envelope = { format: REQUEST_FORMAT, id: randomUUID(), generation: record.generation.number };
    const placed = new PlacedRequest(cluster, { ...envelope, ...body, lifeSeconds: REQUEST_LIFE_SECONDS });
    await placed.amend({});
    // If either of these fails, the request expires by itself.
    const renewal = setInterval(() => void placed.amend({}).catch(() => undefined), RENEW_MS);
    const withdraw = (): Promise<unknown> => placed.amend({ lifeSeconds: 0 }).catch(() => undefined);
    const interrupted = (signal: NodeJS.Signals): void => void withdraw().then(() => process.kill(process.pid, signal));
    process.once('SIGINT', interrupted).once('SIGTERM', interrupted);
    try {
      return await work(placed);
    } finally {
      clearInterval(renewal);
      await withdraw();
      process.off('SIGINT', interrupted).off('SIGTERM', interrupted);
    }
  }

  private constructor(
    private readonly cluster: FoundCluster,
    private request: OperatorRequest,
  ) {}

  get id(): string {
    return this.request.id;
  }

  amend(change: { confirmed?: boolean; lifeSeconds?: number }): Promise<void> {
    this.request = { ...this.request, ...change };
    const written = this.writing.then(() => this.write());
    this.writing = written.catch(() => undefined);
    return written;
  }

  /** What a member has made of the request so far. Throws if that is a failure. */
  answerOf({ reports }: ClusterView, member: string): Answer | undefined {
    const answer = reports.get(member)?.status.answer;
    if (answer?.id !== this.id) return undefined;
    if (answer.failure) throw new Error(`${member}: ${answer.failure}`);
    return answer;
  }

  /** Undefined only if `isLost` held first. */
  async untilAnswered(member: string, isLost?: (view: ClusterView) => boolean): Promise<Answer | undefined> {
    const view = await waitOn(this.cluster, (seen) =>
      this.answerOf(seen, member) || isLost?.(seen) ? undefined : `${member} (${conditionOf(seen.reports, member)})`,
    );
    return this.answerOf(view, member);
  }

  private async write(): Promise<void> {
    const { bucket } = this.cluster.state;
    // Read again after a refusal, which may be of this very write, retried after a lost reply.
    for (let tries = 0; tries < 3; tries++) {
      const stored = await this.cluster.state.readStoredRequest();
      if (stored?.value && stored.value.id !== this.id) {
        const { kind, lifeSeconds } = stored.value;
        throw new Error(`A ${kind} request is under way. If its command has died, it lapses within ${lifeSeconds} s.`);
      }
      const written = stored
        ? await bucket.replace(STATE_KEYS.request, this.request, stored.etag)
        : await bucket.create(STATE_KEYS.request, this.request);
      if (written) return;
    }
    throw new Error('Other commands keep changing the request.');
  }
}

/** Has a member take a snapshot now, and returns where it is. */
export async function requestSnapshot(
  cluster: FoundCluster,
  { pin, extraKeys = [] }: { pin?: string; extraKeys?: EncryptionConfig[] } = {},
): Promise<string> {
  for (let tries = cluster.spec.members.length; tries > 0; tries--) {
    const view = await viewOf(cluster);
    const worker = chooseWorker(view, ({ acceptsClients }) => acceptsClients);
    if (!worker) break;
    const { name, volumeId } = worker.member;
    const body = { kind: 'snapshot', volumeId, pin, extraKeys } as const;
    const answer = await PlacedRequest.during(cluster, view, body, (request) =>
      request.untilAnswered(name, ({ reports }) => !workingStatus(reports, name)),
    );
    if (answer) return answer.location ?? '';
    console.error(`${name} has gone down, so another member is asked.`);
  }
  throw new Error('No member is serving. See cdk-etcd status.');
}
