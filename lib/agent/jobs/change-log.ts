import { Database } from '../../etcd/database';
import type { ClusterConnection } from '../../etcd/grpc/cluster-connection';
import { Lookout } from '../../history/lookout';
import { shipRoster, type Destination } from '../../history/roster-file';
import { Shipment } from '../../history/shipment';
import type { Situation } from '../../model/agent/decide/situation';
import { withShipped, type Weight } from '../../model/history/log-volume';
import { headOf, holesIn, ofKind, type Hole } from '../../model/history/segments';
import { isLogged, isToShip, needsBridge, resumePoint } from '../../model/history/shipping';
import type { Manifest } from '../../model/snapshots/manifest';
import { ChangeLog } from '../../snapshots/change-log';
import { unlessAborted } from '../../snapshots/until-aborted';
import type { Node } from '../node';
import { saveSnapshot } from './snapshots';
import { catalogueOf, lastingRecipients, stopped, using, type Result, type Terms, type Tools } from './tools';

const PATIENCE_MS = 2_000;

/** One cluster's log at one location, as far as this member knows it. */
interface Track {
  readonly id: string;
  readonly clusterId: string;
  readonly lookout: Lookout;
  readonly log: ChangeLog;
  shipped?: number;
  volume?: readonly Weight[];
}

/** Looking at etcd and shipping what it has, which share what has been seen. */
export class LogShipper {
  private track?: Track;

  constructor(private readonly node: Node) {}

  look({ situation }: Terms<'look'>, { signal, show, wake }: Tools<'look'>): Result<'look'> {
    const track = this.trackOf(situation);
    const { lookout } = track;
    show(() => {
      const { shipped = 0, volume } = track;
      const { clock, journal, error } = lookout;
      return { shipped, volume, writeSinceMs: clock.firstAfter(shipped), rosterSinceMs: journal.oldest?.atMs, error };
    });
    return using(this.connect(), signal, (cluster) => lookout.run(cluster, signal, wake));
  }

  /** It ends at once until the cluster has a snapshot for a log to follow, and if a stand-in finds nothing to do. */
  async ship(
    { situation, maxDelayMs, overdueFromMs }: Terms<'ship'>,
    { signal, show, wake }: Tools<'ship'>,
  ): Result<'ship'> {
    const track = this.trackOf(situation);
    const { clusterId, lookout, log } = track;
    const standsIn = overdueFromMs !== undefined;
    const progress: { resumedAt?: number; gaps: Hole[] } = { gaps: [] };
    show(() => ({ ...progress, gaps: [...progress.gaps] }));
    const onShipped = (revision: number, weight?: Weight): void => {
      if (weight) track.volume = withShipped(track.volume ?? [], weight);
      track.shipped = revision;
      lookout.clock.forgetUpTo(revision);
    };
    const head = await this.catchUp(track, situation, standsIn, progress.gaps);
    if (head === undefined) return;
    onShipped(head);
    signal.throwIfAborted();
    const keys = lastingRecipients(this.node, situation.spec.snapshots.encryption);
    const destination: Destination = { log, clusterId, recipients: async () => (await keys()).recipients };
    // A roster alone is shipped here too, so that its failure lasts until it has gone.
    if (isToShip(lookout.journal.oldest?.atMs, overdueFromMs)) await shipRoster(lookout.journal, destination);
    progress.resumedAt = head;
    if (!isToShip(lookout.clock.firstAfter(head), overdueFromMs)) return;

    const onGap = (gap: Hole): void => {
      this.node.log.write('warn', `revisions ${gap.first} to ${gap.last} were compacted before it could ship them`);
      progress.gaps.push(gap);
      wake();
    };
    // Not closed by the signal: a shipment that is stopped first ships what it has read.
    const cluster = this.connect();
    try {
      if ((await cluster.id()) !== clusterId) throw new Error('etcd here belongs to another cluster');
      signal.throwIfAborted();
      const shipment = new Shipment({ ...destination, cluster, lookout, maxDelayMs, standsIn, onShipped, onGap }, head);
      void stopped(signal).then(() => shipment.stop());
      await shipment.run();
    } finally {
      cluster.close();
    }
  }

  private trackOf(situation: Situation): Track {
    const log = logOf(this.node, situation);
    const clusterId = clusterIdOf(situation);
    const id = log.store.url(log.prefix + clusterId);
    if (this.track?.id !== id) {
      const lookout = new Lookout(clusterId, Database.inDataDirectory(this.node.volume.dataDirectory));
      this.track = { id, clusterId, lookout, log };
    }
    return this.track;
  }

  private connect(): ClusterConnection {
    const { etcd, self } = this.node;
    return etcd.cluster([self.address], { name: 'etcd', patienceMs: PATIENCE_MS });
  }

  /** Learns what others have shipped, and the gaps that they left. Returns the last revision that needs no shipping. */
  private async catchUp(
    track: Track,
    situation: Situation,
    standsIn: boolean,
    gaps: Hole[],
  ): Promise<number | undefined> {
    const { clusterId, lookout, log, shipped } = track;
    const known = shipped ?? (await newestManifest(this.node, situation))?.revision;
    if (known === undefined) return undefined;
    const segments = await log.from(clusterId, Math.min(known, lookout.journal.oldest?.previous?.revision ?? known));
    gaps.push(...ofKind(segments, 'gap'));
    if (standsIn) for (const roster of ofKind(segments, 'roster')) lookout.journal.forgetWhatIsIn(roster);
    const mayEndEarlier = shipped === undefined && headOf(segments) === undefined;
    return resumePoint(shipped, known, mayEndEarlier ? await log.from(clusterId, 0) : segments);
  }
}

/** Takes a snapshot past these gaps, unless they have been filled or there is one. */
export async function bridge(
  node: Node,
  { situation, gaps }: Terms<'bridge'>,
  { signal }: Tools<'bridge'>,
): Result<'bridge'> {
  const segments = await logOf(node, situation).from(
    clusterIdOf(situation),
    Math.min(...gaps.map(({ first }) => first)),
  );
  const manifest = await newestManifest(node, situation);
  return needsBridge(gaps, segments, manifest?.revision) ? saveSnapshot(node, situation, signal) : undefined;
}

export async function audit(node: Node, { situation }: Terms<'audit'>, { signal }: Tools<'audit'>): Result<'audit'> {
  const manifest = await newestManifest(node, situation);
  if (!manifest) return undefined;
  const segments = await unlessAborted(logOf(node, situation).from(manifest.clusterId, 0), signal);
  return { holes: holesIn(segments, manifest.revision), snapshotRevision: manifest.revision };
}

export async function hasLogged(node: Node, situation: Situation, revision: number): Promise<boolean> {
  const segments = await logOf(node, situation).from(clusterIdOf(situation), revision);
  return isLogged(revision, segments, (await newestManifest(node, situation))?.revision);
}

function clusterIdOf({ record }: Situation): string {
  return record.generation?.clusterId ?? '';
}

function logOf(node: Node, { spec }: Situation): ChangeLog {
  const { store, prefix } = catalogueOf(node, spec);
  return new ChangeLog(store, prefix);
}

/** Undefined unless it is of the recorded cluster. */
async function newestManifest(node: Node, situation: Situation): Promise<Manifest | undefined> {
  const { manifest } = (await catalogueOf(node, situation.spec).newest()) ?? {};
  return manifest?.clusterId === clusterIdOf(situation) ? manifest : undefined;
}
