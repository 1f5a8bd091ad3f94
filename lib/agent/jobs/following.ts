import { readAuth } from '../../etcd/auth';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { METHODS } from '../../etcd/grpc/protocol';
import { CompactedError, currentRevision } from '../../etcd/kv';
import type { FollowingFailure } from '../../model/agent/jobs';
import { failureOf, messageOf } from '../../model/errors';
import { whyNoFence } from '../../model/replication/handover';
import type { RequestOf } from '../../model/state/operator-request';
import { DifferenceError, proveEqual, type ProofTools } from '../../replication/copy/cutover';
import { LiveCopy } from '../../replication/copy/live-copy';
import { DivergedError, UnrepeatableError } from '../../replication/replayer';
import type { Node } from '../node';
import { connectToSource, requireOrigin } from './sides';
import { stopped, using, type Result, type Terms, type Tools } from './tools';

/** Following the source and proving a cutover, which share the live copy. */
export class SourceFollower {
  private live?: LiveCopy;

  constructor(private readonly node: Node) {}

  /** One unbroken stretch. It ends with trouble, with a cutover's proof, or when it is stopped. */
  async follow({ situation, source: wanted }: Terms<'follow'>, { signal, show }: Tools<'follow'>): Result<'follow'> {
    let hasReachedSource = false;
    let live: LiveCopy | undefined;
    this.live = undefined;
    show(() => ({
      hasReachedSource,
      live: live && {
        revision: live.replayer.revision,
        sourceRevision: live.sourceRevision,
        isCaughtUp: live.isCaughtUp,
      },
    }));
    const copy = this.connectToCopy();
    let source: ClusterConnection | undefined;
    try {
      source = await connectToSource(this.node.secrets, wanted);
      await requireOrigin(source, situation.record.generation);
      hasReachedSource = true;
      live = this.live = await LiveCopy.start(source, copy);
      void stopped(signal).then(() => live?.stop());
      await live.run();
      return undefined;
    } catch (error) {
      return { ...failureOf(error), cause: causeOf(error) };
    } finally {
      source?.close();
      copy.close();
    }
  }

  async prove(request: RequestOf<'cutover'>, tools: ProofTools): Result<'prove'> {
    const { sourceIsGone, writersAreStopped, quietSeconds, timeoutSeconds } = request;
    const { live } = this;
    if (sourceIsGone) return { revision: await using(this.connectToCopy(), tools.signal, currentRevision) };
    if (!live) return { failure: '', hasStopped: true };
    try {
      const refusal = writersAreStopped ? undefined : whyNoFence(await describeSource(live.source), request);
      if (refusal) return { failure: refusal };
      const quietMs = quietSeconds === undefined ? undefined : quietSeconds * 1000;
      return {
        revision: await proveEqual(
          live,
          { fences: !writersAreStopped, quietMs, timeoutMs: timeoutSeconds * 1000 },
          tools,
        ),
      };
    } catch (error) {
      return { failure: messageOf(error), isLost: differs(error), hasStopped: live.signal.aborted };
    }
  }

  private connectToCopy(): ClusterConnection {
    return this.node.etcd.cluster([this.node.self.address], { name: 'the copy', patienceMs: 10_000 });
  }
}

function differs(error: unknown): boolean {
  return error instanceof DifferenceError || error instanceof DivergedError || error instanceof UnrepeatableError;
}

async function describeSource(source: ClusterConnection): Promise<{ version: string; hasAuth: boolean }> {
  const [{ version }, { enabled }] = await Promise.all([source.call(METHODS.status, {}), readAuth(source)]);
  return { version, hasAuth: enabled };
}

function causeOf(error: unknown): FollowingFailure['cause'] {
  return error instanceof CompactedError ? 'compacted' : differs(error) ? 'differs' : undefined;
}
