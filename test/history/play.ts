import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../lib/model/errors';
import { until, type Call } from '../sandbox';
import { Random } from '../simulation/random';
import type { AgentProcess } from './agent-process';
import type { News, Serving, Staging } from './agent/protocol';
import { Clients } from './clients';
import { Diary } from './diary';
import { LATEST, type Moment } from './moment';
import { Moments } from './moments';
import { excuseFor, judge, type Outcome } from './oracle';
import { planOf, type Episode, type Plan, type S3Failure } from './plan';
import { timed, type Life, type Trouble } from './record';
import { Recorder } from './recorder';
import { Rig, type Started, type World } from './rig';

const PATIENCE_MS = 60_000;

export interface Verdict {
  readonly refusal?: string;
  /** Why it might have been refused. */
  readonly excuse?: string;
}

export interface Played {
  readonly verdicts: readonly Verdict[];
  /** Set if anything was wrong: what, and the whole story. */
  readonly failure?: string;
}

/** The generation that serves. */
interface Current {
  readonly started: Started;
  readonly serving: Serving;
  readonly recorder: Recorder;
  readonly clients: Clients;
}

/** Plays one seed's history, then restores moments of it. */
export class Play {
  private readonly plan: Plan;
  private readonly bucket: string;
  private readonly rig: Rig;
  private readonly diary = new Diary();
  private readonly lives: Life[] = [];
  private readonly verdicts: Verdict[] = [];
  private readonly problems: string[] = [];
  private readonly randomOf: Record<'clients' | 'moments' | 's3', Random>;
  private agents: AgentProcess[] = [];
  private current!: Current;

  constructor(
    private readonly world: World,
    private readonly seed: number,
  ) {
    this.plan = planOf(seed);
    this.bucket = `history-${seed}`;
    this.rig = new Rig(world, world.builds[this.plan.etcd], { bucket: this.bucket, maxDelayMs: this.plan.maxDelayMs });
    this.randomOf = { clients: new Random(seed + 1e6), moments: new Random(seed + 2e6), s3: new Random(seed + 3e6) };
  }

  /** It never rejects. */
  async run(): Promise<Played> {
    const { rig, problems, verdicts, seed, plan } = this;
    try {
      await rig.prepare();
      this.agents = [0, 1].map((rank) => this.startAgent(rank));
      await this.begin(await rig.startEtcd(), 0);
      for (const episode of plan.episodes) await this.play(episode);
      await this.settle();
      await this.restoreAtRandom();
    } catch (error) {
      problems.push(`The history could not be played: ${(error as Error).stack ?? messageOf(error)}`);
    }
    problems.push(...rig.crashes);
    (this.current as Current | undefined)?.recorder.close();
    await rig.stop().catch((error: unknown) => problems.push(messageOf(error)));
    if (problems.length === 0) return { verdicts };
    const heading = `Play it again with CDK_ETCD_SEEDS=${seed}. ${JSON.stringify({ ...plan, episodes: undefined })}`;
    return { verdicts, failure: [heading, ...problems, this.diary.tell(this.lives)].join('\n\n') };
  }

  private async play(episode: Episode): Promise<void> {
    const { clients } = this.current;
    const { ms } = episode;
    this.diary.note(JSON.stringify(episode));
    switch (episode.kind) {
      case 'work':
      case 'idle':
        return clients.workDuring(sleep(ms), { isQuiet: episode.kind === 'idle' });
      case 'snapshot':
        return clients.workDuring(Promise.all([sleep(ms), this.snapshot(ms % 2)]));
      case 'freeze':
      case 'kill': {
        const away = episode.ranks.map((rank) => this.keepAway(rank, episode.kind, () => sleep(ms)));
        return clients.workDuring(Promise.all(away), episode);
      }
      case 'flood':
        return this.keepAway(0, 'freeze', () => clients.flood().then(() => clients.workDuring(sleep(ms))));
      case 's3':
        return clients.workDuring(
          this.failS3(episode.fails, () => sleep(ms)),
          episode,
        );
      case 'restore':
        return this.replaceGeneration(episode);
    }
  }

  private startAgent(rank: number): AgentProcess {
    return this.rig.startAgent(rank, (news: News) => {
      const { recorder } = (this.current as Current | undefined) ?? {};
      if (news.kind === 'log') this.diary.note(`agent ${rank}: ${news.text}`, news.atMs);
      else if (news.kind === 'snapshot') recorder?.snapshots.push(news);
      else recorder?.troubles.push({ ...news, kind: rank === 0 ? 'blind' : 'standIn', what: `agent ${rank} stalled` });
    });
  }

  /** Clients come at once, and the first snapshot may take a while. */
  private async begin(started: Started, uploadsFailForMs: number): Promise<void> {
    const { etcd, client, dataDirectory, origin } = started;
    const number = this.lives.length + 1;
    const { clusterId } = await client.status(PATIENCE_MS);
    const born = { token: origin?.token ?? 'first', seedVolumeId: 'vol-0', origin };
    const generation = { number, clusterId, phase: 'live', ...born, startsFrom: origin && 'restore' } as const;
    const serving = { target: etcd.target, dataDirectory, generation };
    const recorder = new Recorder(client.connection, { ...started, number, maxDelayMs: this.plan.maxDelayMs });
    const clients = new Clients(recorder, this.randomOf.clients, this.plan.habits, this.rig.passwords);
    this.current = { started, serving, recorder, clients };

    const serve = async () => {
      this.agents.forEach((agent) => agent.thaw());
      await Promise.all(this.agents.map((agent) => agent.ask('serve', serving)));
    };
    const opening = this.trouble('blind', `generation ${number} has no snapshot yet`, async () => {
      if (uploadsFailForMs === 0) await serve();
      else await this.failS3('uploads', () => Promise.all([serve(), sleep(uploadsFailForMs)]));
      await this.snapshot(0);
    });
    await clients.workDuring(opening);
  }

  private async snapshot(rank: number): Promise<void> {
    await until('a snapshot', () => this.agents[rank]!.ask('snapshot').then(() => true), PATIENCE_MS, 1_000);
  }

  private async trouble(kind: Trouble['kind'], what: string, work: () => Promise<unknown>): Promise<void> {
    const { troubles } = this.current.recorder;
    troubles.push({ ...(await timed(work))[1], kind, what });
  }

  private keepAway(rank: number, how: 'freeze' | 'kill', wait: () => Promise<unknown>): Promise<void> {
    return this.trouble(rank === 0 ? 'blind' : 'standIn', `${how} agent ${rank}`, async () => {
      const agent = this.agents[rank]!;
      if (how === 'freeze') {
        agent.freeze();
        return wait().finally(() => agent.thaw());
      }
      await Promise.all([agent.kill(), wait()]);
      await (this.agents[rank] = this.startAgent(rank)).ask('serve', this.current.serving);
    });
  }

  private failS3(fails: S3Failure, wait: () => Promise<unknown>): Promise<void> {
    const matches = ({ path, method }: Call) =>
      path.split('/')[1] === this.bucket &&
      (fails === 'uploads' ? method === 'PUT' : fails === 'everything' || this.randomOf.s3.chance(0.6));
    return this.trouble('s3', `S3 fails: ${fails}`, () => {
      const mend = this.world.sandbox.failRequests(matches, { status: 503, code: 'SlowDown' });
      return wait().finally(mend);
    });
  }

  /** The old generation ends with no warning, so the last of its log may never ship. */
  private async replaceGeneration({ ms, freezesShipper }: Extract<Episode, { kind: 'restore' }>): Promise<void> {
    const { recorder, clients, started } = this.current;
    if (freezesShipper) {
      this.agents[0]!.freeze();
      await this.trouble('blind', 'freeze agent 0 until the next generation', () => clients.workDuring(sleep(2_000)));
    }
    this.lives.push(await recorder.finish(() => started.etcd.kill()));
    await Promise.all(this.agents.slice(freezesShipper ? 1 : 0).map((agent) => agent.ask('serve')));
    const moment = new Moments(this.lives, this.randomOf.moments).clear();
    const staging = await this.rig.stage(moment, recorder.head);
    const { outcome, restored } = await this.open(staging);
    this.check(moment, outcome);
    const next = restored ?? (await this.open(await this.rig.stage(undefined, recorder.head))).restored;
    if (!next) throw new Error('Not even the newest snapshot could be restored.');
    await this.begin(next, ms);
  }

  /** Ends the history once `latest` has its last write. */
  private async settle(): Promise<void> {
    const { recorder, clients, started } = this.current;
    const last = await clients.put(Buffer.from('the last write'));
    const moment = { at: LATEST };
    const attempt = async () => {
      // No sooner can the log have it, and each try costs a whole restore.
      await sleep(this.plan.maxDelayMs);
      const staging = await this.rig.stage(moment);
      if ('staged' in staging && staging.staged.revision >= last) return staging;
      throw new Error('refusal' in staging ? staging.refusal : `it gave revision ${staging.staged.revision}`);
    };
    const staging = await until(`latest to reach revision ${last}`, attempt, PATIENCE_MS).finally(async () => {
      await Promise.all(this.agents.map((agent) => agent.kill()));
      this.lives.push(await recorder.finish(started.stop, last));
    });
    await this.examine(moment, staging);
  }

  private async restoreAtRandom(): Promise<void> {
    const moments = new Moments(this.lives, this.randomOf.moments);
    const chosen = [moments.clear(), moments.clear(), moments.any(), moments.afterAccessChange()];
    for (const moment of [...chosen, moments.troubled(), moments.troubled()]) {
      await this.examine(moment, await this.rig.stage(moment));
    }
  }

  private async examine(moment: Moment, staging: Staging): Promise<void> {
    const { outcome, restored } = await this.open(staging);
    await restored?.stop();
    this.check(moment, outcome);
  }

  private async open(staging: Staging): Promise<{ outcome: Outcome; restored?: Started }> {
    if ('refusal' in staging) return { outcome: staging };
    const restored = await this.rig.startEtcd(staging.staged);
    return { outcome: { revision: staging.staged.revision, contents: restored.contents }, restored };
  }

  private check(moment: Moment, outcome: Outcome): void {
    const { lives, diary } = this;
    const refusal = 'refusal' in outcome ? outcome.refusal : undefined;
    const heading = `Restore to ${diary.showMoment(lives, moment)}`;
    this.verdicts.push({ refusal, excuse: excuseFor(lives, moment) });
    diary.note(`${heading}: ${'refusal' in outcome ? outcome.refusal : `revision ${outcome.revision}`}`);
    const problems = judge(lives, moment, outcome, diary.show);
    if (problems.length > 0) this.problems.push([`${heading}:`, ...problems].join('\n  '));
  }
}
