import { CfnWaitCondition, CustomResource, Duration, Names, Stack, Token, type CfnResource } from 'aws-cdk-lib';
import * as events from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct, type IDependable } from 'constructs';
import type { WaitTerms } from '../model/heartbeat';
import { RESOURCE_TYPES, WAIT_KEYS } from '../model/layout';
import { formatWaitAddress } from '../model/wait-address';
import { allow } from './allow';
import { HandlerFunction } from './bundles';
import { renameWhenChanged } from './fingerprint';
import { ScratchBucket } from './scratch-bucket';
import { invalid, secondsWithin } from './validation';

/** Properties of a `HeartbeatWaitCondition`. */
export interface HeartbeatWaitConditionProps {
  /**
   * The longest that the work may take, up to 36 hours. Past 12 hours it becomes a chain of waits.
   *
   * @default Duration.hours(12)
   */
  readonly timeout?: Duration;

  /**
   * How long the worker may be silent, before its first heartbeat as well as after. At least 2 minutes.
   *
   * @default Duration.minutes(10)
   */
  readonly heartbeatTimeout?: Duration;

  /**
   * How long heartbeats may go on without a new phase or more work done. At least 2 minutes.
   *
   * @default - heartbeats need not show progress
   */
  readonly progressTimeout?: Duration;

  /**
   * A deploy waits again when these change. A token counts as its expression, not the value that it takes.
   *
   * @default - only the first deploy waits
   */
  readonly inputs?: Record<string, unknown>;

  /**
   * Where heartbeats are kept. It must have no default retention and no KMS key.
   *
   * @default - a new bucket, deleted with the stack
   */
  readonly bucket?: s3.IBucket;

  /**
   * The folder in the bucket that this wait has to itself.
   *
   * @default - named after this construct
   */
  readonly prefix?: string;
}

const LONGEST_LINK_SECONDS = 12 * 3600;
/** Leaves the watchdog an hour of tries before CloudFormation would time the link out. */
const HAND_OVER_SECONDS = 11 * 3600;
const LONGEST_CHAIN = Duration.hours(36);

/**
 * Holds a stack until a worker reports success, and fails it early, with the reason, when the worker fails, goes
 * silent or stalls. Depend on this construct to run after the work.
 */
export class HeartbeatWaitCondition extends Construct {
  /** What a worker needs to find this wait: `s3://bucket/prefix/`. It stays the same when the inputs change. */
  public readonly waitAddress: string;

  /** Done once workers can see the attempt, just before the wait begins. */
  public readonly attemptOpened: IDependable;

  /**
   * Changes whenever a deploy is going to wait.
   *
   * @internal
   */
  public readonly _attemptLogicalId: string;

  private readonly bucket: s3.IBucket;
  private readonly prefix: string;
  private readonly attempt: CustomResource;

  constructor(scope: Construct, id: string, props: HeartbeatWaitConditionProps = {}) {
    super(scope, id);
    const timeoutSeconds = secondsWithin(this, 'timeout', props.timeout ?? Duration.hours(12), {
      least: Duration.minutes(1),
      most: LONGEST_CHAIN,
    });
    const limits = { least: Duration.minutes(2), most: LONGEST_CHAIN, why: 'The watchdog looks once a minute.' };
    const heartbeatTimeout = props.heartbeatTimeout ?? Duration.minutes(10);
    const heartbeatTimeoutSeconds = secondsWithin(this, 'heartbeatTimeout', heartbeatTimeout, limits);
    const progressTimeoutSeconds =
      props.progressTimeout && secondsWithin(this, 'progressTimeout', props.progressTimeout, limits);
    this.prefix = this.parsePrefix(props.prefix ?? `waits/${Names.uniqueResourceName(this, { maxLength: 64 })}`);

    const watchdog = new HandlerFunction(this, 'Watchdog', {
      description: 'cdk-etcd: fails a wait whose heartbeats have stopped',
      timeout: Duration.minutes(2),
    }).function;
    const ownBucket = props.bucket ? undefined : new ScratchBucket(this, 'Store', watchdog);
    this.bucket = props.bucket ?? (ownBucket as ScratchBucket).bucket;
    const address = { bucket: this.bucket.bucketName, prefix: this.prefix };
    this.waitAddress = formatWaitAddress(address);
    this.grantWork(watchdog);
    allow(watchdog, ['s3:PutObject', 's3:DeleteObject'], [this.bucket.arnForObjects(`${this.prefix}*`)]);

    const input = events.RuleTargetInput.fromObject({ ...address, time: events.EventField.time });
    const schedule = new events.Rule(this, 'Schedule', {
      schedule: events.Schedule.rate(Duration.minutes(1)),
      targets: [new targets.LambdaFunction(watchdog, { event: input })],
    });

    const links = linkSeconds(timeoutSeconds).map((seconds, index) => {
      const link = new CfnWaitCondition(this, `Wait${index + 1}`);
      link.cfnOptions.creationPolicy = {
        resourceSignal: { count: 1, timeout: Duration.seconds(seconds).toIsoString() },
      };
      return link;
    });
    const terms: WaitTerms = {
      links: links.map((link) => link.logicalId),
      handOverSeconds: HAND_OVER_SECONDS,
      heartbeatTimeoutSeconds,
      progressTimeoutSeconds,
    };
    this.attemptOpened = this.attempt = new CustomResource(this, 'Attempt', {
      resourceType: RESOURCE_TYPES.attempt,
      serviceToken: watchdog.functionArn,
      properties: { ...address, terms },
    });

    const attemptResource = this.attempt.node.defaultChild as CfnResource;
    this._attemptLogicalId = attemptResource.logicalId;

    if (ownBucket) schedule.node.addDependency(ownBucket);
    this.attempt.node.addDependency(schedule);
    links.forEach((link, index) => link.node.addDependency(links[index - 1] ?? this.attempt));
    // A link added to a wait that is over would have no attempt to settle it, so a longer chain starts afresh.
    for (const resource of [attemptResource, ...links]) {
      renameWhenChanged(resource, () => ({ inputs: props.inputs, links: links.length }));
    }
  }

  /** Starts the clock only after these resources are done. The watchdog is still created beside them. */
  public startAfter(...dependencies: IDependable[]): void {
    this.attempt.node.addDependency(...dependencies);
  }

  /** Lets a worker send heartbeats and report the outcome. IAM cannot limit a signal to one resource of the stack. */
  public grantWork(worker: iam.IGrantable): iam.Grant {
    const { bucket, prefix } = this;
    const actions = ['DescribeStacks', 'DescribeStackResource', 'SignalResource'];
    const stackActions = actions.map((action) => `cloudformation:${action}`);
    return (
      allow(worker, stackActions, [Stack.of(this).stackId])
        .combine(allow(worker, ['s3:GetObject'], [bucket.arnForObjects(`${prefix}*`)]))
        .combine(allow(worker, ['s3:PutObject'], [bucket.arnForObjects(`${prefix}${WAIT_KEYS.work}*`)]))
        // Without it S3 answers 403 for a missing object, and "not yet" could not be told from "not allowed".
        .combine(allow(worker, ['s3:ListBucket'], [bucket.bucketArn]))
    );
  }

  private parsePrefix(text: string): string {
    const prefix = text.trim().replace(/^\/+|\/+$/g, '');
    if (Token.isUnresolved(text) || !/^[\w.-]+(\/[\w.-]+)*$/.test(prefix) || prefix.length > 256) {
      throw invalid(this, 'prefix', text, "Give up to 256 letters, digits and '/._-', such as 'waits/migration'.");
    }
    return `${prefix}/`;
  }
}

/** Each link's own limit. All but the last are handed over early, so together they last `total`. */
function linkSeconds(total: number): number[] {
  return total <= LONGEST_LINK_SECONDS ? [total] : [LONGEST_LINK_SECONDS, ...linkSeconds(total - HAND_OVER_SECONDS)];
}
