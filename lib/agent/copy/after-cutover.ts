import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { undoAskedFor } from '../../model/agent/decide/handover';
import type { HandoverView } from '../../model/agent/decide/observation';
import type { Situation } from '../../model/agent/decide/situation';
import { describeStranding } from '../../model/replication/handover';
import { proveUnwritten } from '../../replication/copy/cutover';
import { awaitWrite } from '../../replication/copy/first-write';
import { mirrorLeases } from '../../replication/copy/mirror-leases';
import type { Node } from '../node';
import { Attempt, type AttemptParts } from './attempt';
import { requireOrigin, withSide } from './sides';
import { StandingJob } from './standing-job';

/** In the end the source is stopped, and each try reads its secret. */
const LONGEST_PAUSE_MS = 30_000;

type OnSource = <T>(work: (source: ClusterConnection) => Promise<T>) => Promise<T>;

/** What every member does from a cutover until the source leaves the template. All of it follows from the record. */
export class AfterCutover {
  /** Set if the source was written to after the cutover. */
  lateWrite?: string;
  private stranded: HandoverView['stranded'];
  private undo?: Attempt;
  private readonly leases: StandingJob;
  private readonly writes: StandingJob;

  constructor(
    private readonly node: Node,
    private readonly parts: AttemptParts,
  ) {
    this.leases = new StandingJob(node.log, "follow the source's leases", LONGEST_PAUSE_MS);
    this.writes = new StandingJob(node.log, 'watch the source for writes', LONGEST_PAUSE_MS);
  }

  get view(): Pick<HandoverView, 'stranded' | 'undo'> {
    return { stranded: this.stranded, undo: this.undo?.report };
  }

  consider(situation: Situation): void {
    const { record, spec } = situation;
    const { generation } = record;
    this.lateWrite = describeStranding(record, spec);
    const request = undoAskedFor(situation);
    if (this.undo && this.undo.report?.id !== request?.id) {
      this.undo.stop();
      this.undo = undefined;
    }
    if (!generation?.cutover || !spec.sourceCluster) return [this.leases, this.writes].forEach((job) => job.stop());

    const { id, revision, strandedFrom } = generation.cutover;
    const onSource: OnSource = (work) =>
      withSide(this.node, spec, 'source', (source) => requireOrigin(source, generation).then(() => work(source)));
    const onBoth = <T>(work: (source: ClusterConnection, copy: ClusterConnection) => Promise<T>): Promise<T> =>
      onSource((source) => withSide(this.node, spec, 'copy', (copy) => work(source, copy)));

    const terms = [id, spec.sourceCluster];
    this.leases.keep([terms, spec.members], (signal) => onBoth((source, copy) => mirrorLeases(source, copy, signal)));
    if (strandedFrom !== undefined) this.writes.stop();
    else this.writes.keep(terms, (signal) => onSource((source) => this.watch(source, id, revision, signal)));

    if (!request) return;
    this.undo ??= new Attempt({ id: request.id, on: 'copy' }, this.parts, (tools) =>
      onBoth((source, copy) => proveUnwritten({ source, copy }, revision, tools)),
    );
    this.undo.consider(situation);
  }

  /** A source takes writes if it was never fenced, or if somebody disarms its alarms. */
  private async watch(source: ClusterConnection, cutoverId: string, after: number, signal: AbortSignal): Promise<void> {
    const revision = await awaitWrite(source, after, signal);
    if (revision === undefined) return;
    this.stranded = { cutoverId, revision };
    this.node.log.write('error', 'the source was written to after the cutover', { revision });
    this.parts.wake();
  }
}
