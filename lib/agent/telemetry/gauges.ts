import { statfs } from 'node:fs/promises';
import { Bucket } from '../../aws/bucket';
import { readMetrics } from '../../etcd/http/metrics';
import type { Situation } from '../../model/agent/decide/situation';
import { messageOf } from '../../model/errors';
import { expiryFigures } from '../../model/monitoring/expiry';
import { needsBackups } from '../../model/monitoring/figures';
import { fsyncHistogram, slowFsyncMs, type Histogram } from '../../model/monitoring/fsync';
import { isWorthLooking, type LastRun } from '../../model/monitoring/last-run';
import type { Figures } from '../../model/monitoring/metrics';
import { Catalogue } from '../../snapshots/catalogue';
import type { Node } from '../node';

type Job = 'snapshot' | 'drill';

/** The figures that a round does not see. One that cannot be read is left out, and costs none of the others. */
export class Gauges {
  private fsyncs: Histogram = [];
  private readonly jobs: Record<Job, { run?: LastRun; lookedAtMs: number }> = {
    snapshot: { lookedAtMs: -Infinity },
    drill: { lookedAtMs: -Infinity },
  };

  constructor(private readonly node: Node) {}

  async read(situation: Situation, nowMs: number): Promise<Figures> {
    const readings = Object.entries({
      disk: this.disk(),
      fsync: this.fsync(situation),
      certificates: this.certificates(nowMs),
      snapshot: this.snapshot(situation, nowMs),
      drill: this.drill(situation, nowMs),
    }).map(([name, reading]) => reading.catch((error: unknown) => this.complain(name, error)));
    return (await Promise.all(readings)).reduce<Figures>((all, some) => ({ ...all, ...some }), {});
  }

  private async disk(): Promise<Figures> {
    const { blocks, bavail } = await statfs(this.node.host.mountPoint);
    return { DiskUsed: 100 * (1 - bavail / blocks) };
  }

  private async fsync({ local, self }: Situation): Promise<Figures> {
    if (!local) return {};
    const before = this.fsyncs;
    this.fsyncs = fsyncHistogram(await readMetrics(self.address));
    return { FsyncLatency: slowFsyncMs(before, this.fsyncs) };
  }

  private async certificates(nowMs: number): Promise<Figures> {
    const held = await Promise.all((['server', 'peer', 'agent'] as const).map((role) => this.node.tls.read(role)));
    return expiryFigures(
      held.filter((each) => each !== undefined),
      nowMs,
    );
  }

  /** From the bucket itself, so that the figure does not rest on what a member believes it has saved. */
  private async snapshot(situation: Situation, nowMs: number): Promise<Figures> {
    if (!needsBackups(situation)) return { SnapshotAge: 0 };
    const { bucket, prefix, everySeconds } = situation.spec.snapshots;
    const run = await this.lastRun('snapshot', everySeconds, nowMs, async () => {
      const newest = await new Catalogue(new Bucket(this.node.s3, bucket), prefix, situation.self.stateBucket).newest();
      return newest && { atMs: newest.storedAtMs, outcome: 'passed' };
    });
    return run ? { SnapshotAge: ageOf(run, nowMs) } : {};
  }

  private async drill(situation: Situation, nowMs: number): Promise<Figures> {
    const { drillEverySeconds } = situation.spec;
    if (drillEverySeconds === undefined) return {};
    if (!needsBackups(situation)) return { DrillAge: 0, DrillFailed: 0 };
    const run = await this.lastRun('drill', drillEverySeconds, nowMs, async () => {
      const stored = await this.node.state.readDrill();
      const outcome = stored?.value.failure === undefined ? 'passed' : 'failed';
      return stored && { atMs: nowMs - stored.ageSeconds * 1000, outcome };
    });
    return run ? { DrillAge: ageOf(run, nowMs), DrillFailed: Number(run.outcome === 'failed') } : {};
  }

  /** While S3 cannot be asked, the last known run grows older. */
  private async lastRun(
    job: Job,
    everySeconds: number,
    nowMs: number,
    look: () => Promise<LastRun | undefined>,
  ): Promise<LastRun | undefined> {
    const known = this.jobs[job];
    if (!isWorthLooking(known, everySeconds, nowMs)) return known.run;
    known.lookedAtMs = nowMs;
    await look().then(
      (found) => (known.run = found ?? known.run ?? { atMs: nowMs, outcome: 'none' }),
      (error: unknown) => this.complain(job, error),
    );
    return known.run;
  }

  private complain(gauge: string, error: unknown): undefined {
    this.node.log.ongoing(`gauge ${gauge}`, 'warn', `cannot measure ${gauge}: ${messageOf(error)}`, { remind: false });
  }
}

function ageOf({ atMs }: LastRun, nowMs: number): number {
  return Math.max(0, nowMs - atMs) / 1000;
}
