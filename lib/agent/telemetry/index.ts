import type { Observation } from '../../model/agent/decide/observation';
import { planOf, situationOf, type Plan, type Situation } from '../../model/agent/decide/situation';
import type { JobType } from '../../model/agent/supervision';
import { downSince, observedFigures, problemsOf, reportingShare, type DownSince } from '../../model/monitoring/figures';
import { embeddedMetrics } from '../../model/monitoring/metrics';
import type { Spec } from '../../model/state/spec';
import type { MemberStatus } from '../../model/state/status';
import { unlessAborted } from '../../snapshots/until-aborted';
import type { Node } from '../node';
import { Supervisor, type WorkOf } from '../supervisor';
import { Gauges } from './gauges';
import { LogForwarder } from './log-forwarder';
import { Outbox } from './outbox';

const MINUTE_MS = 60_000;
/** Each look at the journal starts a process, so a quiet machine is looked at less often. */
const LOGS_AFTER_MS = { busy: 4_000, quiet: 20_000, failed: 30_000 };
/** An hour of them is kept through an outage. */
const MOST_UNSENT_SAMPLES = 60;
const LONGEST_PROBLEM = 1_000;

interface Sendings {
  metrics: JobType<{ status: MemberStatus; plan?: Plan; situation?: Situation }>;
  logs: JobType<undefined>;
}

const RULES = {
  metrics: { what: 'send metrics', deadlineMs: 10 * MINUTE_MS },
  logs: { what: 'send logs', deadlineMs: 10 * MINUTE_MS },
};

/** Sends logs and figures to CloudWatch. */
export class Telemetry {
  private readonly gauges: Gauges;
  private readonly samples: Outbox;
  private readonly logs: LogForwarder;
  private readonly jobs: Supervisor<Sendings>;
  /** The last one seen, so that a machine that loses its volume and S3 still says so. */
  private spec?: Spec;
  private down: DownSince = new Map();
  private sampled?: { minute: number; acceptsClients: boolean };
  private logsAtMs = 0;

  constructor(private readonly node: Node) {
    this.gauges = new Gauges(node);
    this.samples = new Outbox(node, MOST_UNSENT_SAMPLES);
    this.logs = new LogForwarder(node);
    const work: WorkOf<Sendings> = {
      metrics: ({ status, plan, situation }, { signal }) => unlessAborted(this.sample(status, plan, situation), signal),
      logs: (_, { signal }) => unlessAborted(this.forwardLogs(), signal),
    };
    this.jobs = new Supervisor(RULES, work, { clock: node.clock, log: node.log, wake: () => undefined });
  }

  /** Called after each round. It never throws, and never holds the round up. */
  note(status: MemberStatus, observation: Observation | undefined, spec?: Spec): void {
    const plan = observation && planOf(observation, observation.disk?.note);
    const situation = observation && situationOf(observation);
    this.spec = plan?.spec ?? spec ?? this.spec;
    if (situation) this.down = downSince(this.down, situation, performance.now());

    // Each is begun anew once its last has ended.
    this.jobs.news();
    this.jobs.match({ metrics: { key: '', terms: { status, plan, situation } }, logs: { key: '', terms: undefined } });
  }

  /** Once in each minute of the clock, and at once when the member begins to serve. */
  private async sample(status: MemberStatus, plan?: Plan, situation?: Situation): Promise<void> {
    const { spec, sampled, down } = this;
    const { name: member, instanceId, phase, acceptsClients, etcd } = status;
    const timestamp = this.node.logStreams.now();
    const minute = Math.floor(timestamp / MINUTE_MS);
    const isNewMinute = minute !== sampled?.minute;
    if (!spec?.monitoring || !(isNewMinute || (acceptsClients && !sampled.acceptsClients))) return;
    this.sampled = { minute, acceptsClients };

    const problems = problemsOf(status, plan);
    const figures = {
      AgentsReporting: isNewMinute ? reportingShare(spec, member) : undefined,
      Problems: problems.length,
      ...(situation && observedFigures(situation, status, down, performance.now())),
      ...(situation && (await this.gauges.read(situation, timestamp))),
    };
    const details = {
      member,
      instanceId,
      phase,
      version: etcd?.version,
      isLeader: etcd?.isLeader,
      membersDown: [...down.keys()].join(' ') || undefined,
      problem: problems.join('; ').slice(0, LONGEST_PROBLEM) || undefined,
    };
    const message = embeddedMetrics(spec.monitoring.cluster, {
      timestamp,
      figures,
      copies: status.backupCopies,
      details,
    });
    this.samples.add('metrics', [{ timestamp, message }]);
    await this.samples.send(spec.monitoring);
  }

  private async forwardLogs(): Promise<void> {
    if (!this.spec?.monitoring || performance.now() < this.logsAtMs) return;
    let pauseMs = LOGS_AFTER_MS.failed;
    try {
      pauseMs = (await this.logs.forward(this.spec.monitoring)) ? LOGS_AFTER_MS.busy : LOGS_AFTER_MS.quiet;
    } finally {
      this.logsAtMs = performance.now() + pauseMs;
    }
  }
}
