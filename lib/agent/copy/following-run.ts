import { readAuth } from '../../etcd/auth';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { METHODS } from '../../etcd/grpc/protocol';
import { CompactedError, currentRevision } from '../../etcd/kv';
import { cutoverAskedFor } from '../../model/agent/decide/copy';
import type { Situation } from '../../model/agent/decide/situation';
import { messageOf, PermanentError } from '../../model/errors';
import type { CopyReport } from '../../model/replication/copy';
import { whyNoFence } from '../../model/replication/handover';
import type { SourceCluster } from '../../model/replication/source-cluster';
import type { RequestOf } from '../../model/state/operator-request';
import type { Generation } from '../../model/state/record';
import { DifferenceError, proveEqual, type ProofTools } from '../../replication/copy/cutover';
import { LiveCopy } from '../../replication/copy/live-copy';
import { DivergedError } from '../../replication/replayer';
import type { Node } from '../node';
import { Attempt, type AttemptParts } from './attempt';
import { requireOrigin } from './sides';
import { connectToSource } from './source-access';

/** Each new copy has the source send its whole database. */
const REST_MS = 10 * 60_000;

export interface RunParts extends AttemptParts {
  readonly source: SourceCluster;
  readonly generation: Generation;
  /** The last run's, for what outlasts a run. */
  readonly earlier?: CopyReport;
}

/** One unbroken stretch of following the source. It ends with trouble, with a cutover's proof, or when it is stopped. */
export class FollowingRun {
  readonly source: SourceCluster;
  private live?: LiveCopy;
  private isStopped = false;
  private endedAtMs?: number;
  private hasCaughtUp: boolean;
  private trouble: CopyReport['trouble'];
  private attempt?: Attempt;
  private hasReachedSource = false;

  constructor(
    private readonly node: Node,
    private readonly parts: RunParts,
  ) {
    this.source = parts.source;
    this.hasCaughtUp = parts.earlier?.hasCaughtUp ?? false;
    this.trouble = parts.earlier?.trouble;
    void this.follow()
      .catch((error: unknown) => (this.trouble = troubleOf(error)))
      .finally(() => (this.endedAtMs = performance.now()));
  }

  get report(): CopyReport {
    const { live, trouble } = this;
    const progress = {
      revision: live?.replayer.revision,
      sourceRevision: live?.sourceRevision,
      isCaughtUp: live?.isCaughtUp,
    };
    const hasRested = performance.now() - (this.endedAtMs ?? Infinity) > REST_MS;
    this.hasCaughtUp ||= live?.isCaughtUp ?? false;
    const { token } = this.parts.generation;
    return {
      token,
      ...progress,
      hasCaughtUp: this.hasCaughtUp,
      trouble,
      hasRested,
      knowsFences: true,
      cutover: this.attempt?.report,
    };
  }

  /** Whether another run should take its place. */
  isOverFor(ms: number): boolean {
    const isPaused = this.endedAtMs === undefined || performance.now() - this.endedAtMs < ms;
    return !isPaused && this.trouble?.kind !== 'lost' && !this.report.cutover;
  }

  stop(): void {
    this.isStopped = true;
    this.live?.stop();
  }

  /** Works on the cutover that is asked for, and gives up any other. */
  cutOver(situation: Situation | undefined): void {
    const request = situation && cutoverAskedFor(situation);
    if (this.attempt?.id !== request?.id) {
      this.attempt?.stop();
      this.attempt = undefined;
    }
    // A run that is still connecting has yet to show which way it goes.
    if (!situation || !request || (!this.live && this.endedAtMs === undefined)) return;
    this.attempt ??= new Attempt({ id: request.id, on: 'source' }, this.parts, (tools) =>
      this.prove(request, tools).catch((cause: unknown) => Promise.reject(new Error(this.failureOf(cause)))),
    );
    this.attempt.consider(situation);
  }

  private async follow(): Promise<void> {
    const source = await connectToSource(this.node.secrets, this.source);
    const copy = this.connectToCopy();
    try {
      await requireOrigin(source, this.parts.generation);
      this.hasReachedSource = true;
      this.live = await LiveCopy.start(source, copy);
      this.trouble = undefined;
      if (this.isStopped) this.live.stop();
      await this.live.run();
    } finally {
      source.close();
      copy.close();
    }
  }

  private connectToCopy(): ClusterConnection {
    return this.node.etcd.cluster([this.node.self.address], { name: 'the copy', patienceMs: 10_000 });
  }

  private async prove(request: RequestOf<'cutover'>, tools: ProofTools): Promise<number> {
    const { sourceIsGone, writersAreStopped, quietSeconds, timeoutSeconds } = request;
    if (sourceIsGone) {
      if (this.hasReachedSource) throw new Error('The source answers, so leave out --source-is-gone.');
      const copy = this.connectToCopy();
      return currentRevision(copy).finally(() => copy.close());
    }
    if (!this.live) throw new Error('The copy is not following.');
    const refusal = writersAreStopped ? undefined : whyNoFence(await describeSource(this.live.source), request);
    if (refusal) throw new Error(refusal);
    const quietMs = quietSeconds === undefined ? undefined : quietSeconds * 1000;
    return proveEqual(this.live, { fences: !writersAreStopped, quietMs, timeoutMs: timeoutSeconds * 1000 }, tools);
  }

  private failureOf(error: unknown): string {
    if (error instanceof DifferenceError || error instanceof DivergedError) {
      this.trouble = troubleOf(error);
      this.stop();
      return `${messageOf(error)} The source is being copied again: cut over once that has caught up.`;
    }
    const hasEnded = !this.live || this.live.signal.aborted;
    return hasEnded ? `The copy is not following. ${this.trouble?.reason ?? messageOf(error)}` : messageOf(error);
  }
}

async function describeSource(source: ClusterConnection): Promise<{ version: string; hasAuth: boolean }> {
  const [{ version }, { enabled }] = await Promise.all([source.call(METHODS.status, {}), readAuth(source)]);
  return { version, hasAuth: enabled };
}

function troubleOf(error: unknown): CopyReport['trouble'] {
  const reason = messageOf(error);
  if (error instanceof CompactedError) {
    return { kind: 'lost', reason: `The source compacts too fast: have it keep more history. ${reason}` };
  }
  if (error instanceof DivergedError || error instanceof DifferenceError) return { kind: 'lost', reason };
  return { kind: error instanceof PermanentError ? 'lasting' : 'passing', reason };
}
