import { CfnWaitCondition, CustomResource, Duration, Names, Stack, Token, type CfnResource } from 'aws-cdk-lib';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as events from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct, type IConstruct, type IDependable } from 'constructs';
import type { WaitTerms } from '../../model/heartbeat/formats';
import { formatWaitAddress, formatWorkerAddress } from '../../model/heartbeat/wait-address';
import { RESOURCE_TYPES } from '../../model/layout';
import { shellWord } from '../../model/shell';
import { installAgentCommands } from '../common/agent-script';
import { allow } from '../common/allow';
import { HandlerFunction } from '../common/bundles';
import { fingerprint, renameWhenChanged } from '../common/fingerprint';
import { ScratchBucket } from '../common/scratch-bucket';
import { invalid, oversizedUserData, secondsWithin } from '../common/validation';
import { HeartbeatWaitConditionGrants } from './grants';
import { warnUnlessReplaced, workServiceCommands } from './work-service';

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

/** An Amazon Linux 2023 machine. In TypeScript, pass an `ec2.Instance` or an `AutoScalingGroup` itself. */
export interface HeartbeatMachine {
  /** The script that the machine runs when it first boots. */
  readonly userData: ec2.UserData;

  /** The role in the machine's instance profile. */
  readonly role: iam.IRole;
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
  /** Where this wait is: `s3://bucket/prefix/`. It stays the same when the inputs change. */
  public readonly waitAddress: string;

  /**
   * What to give a worker, as `CDK_ETCD_WAIT` or `--wait`. It changes with the inputs, and a worker that holds it
   * never answers for other inputs.
   */
  public readonly workerAddress: string;

  /** The permissions that the wait can give. */
  public readonly grants: HeartbeatWaitConditionGrants;

  /** Done once workers can see the attempt, just before the wait begins. */
  public readonly attemptOpened: IDependable;

  /**
   * Changes whenever a deploy is going to wait.
   *
   * @internal
   */
  public readonly _attemptLogicalId: string;

  private readonly attempt: CustomResource;
  private readonly ownBucket?: ScratchBucket;
  private readonly equipped = new Set<ec2.UserData>();
  private command?: string[];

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
    const prefix = this.parsePrefix(props.prefix ?? `waits/${Names.uniqueResourceName(this, { maxLength: 64 })}`);

    const watchdog = new HandlerFunction(this, 'Watchdog', {
      description: 'cdk-etcd: fails a wait whose heartbeats have stopped',
      timeout: Duration.minutes(2),
    }).function;
    this.ownBucket = props.bucket ? undefined : new ScratchBucket(this, 'Store', watchdog);
    const bucket = props.bucket ?? (this.ownBucket as ScratchBucket).bucket;
    const address = { bucket: bucket.bucketName, prefix };
    this.waitAddress = formatWaitAddress(address);
    this.grants = HeartbeatWaitConditionGrants._of(Stack.of(this), bucket, prefix);
    this.grants.work(watchdog);
    allow(watchdog, ['s3:PutObject', 's3:DeleteObject'], [bucket.arnForObjects(`${prefix}*`)]);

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
    // A link added to a wait that is over would have no attempt to settle it, so a longer chain starts afresh.
    // So does a wait that has moved, since its workers would find no attempt at the new address.
    const identity = (): object => ({ inputs: props.inputs, command: this.command, links: links.length, address });
    const inputs = fingerprint(this, identity);
    this.workerAddress = formatWorkerAddress(address, inputs);
    const terms: WaitTerms = {
      links: links.map((link) => link.logicalId),
      handOverSeconds: HAND_OVER_SECONDS,
      heartbeatTimeoutSeconds,
      progressTimeoutSeconds,
      inputs,
    };
    this.attemptOpened = this.attempt = new CustomResource(this, 'Attempt', {
      resourceType: RESOURCE_TYPES.attempt,
      serviceToken: watchdog.functionArn,
      properties: { ...address, terms },
    });

    const attemptResource = this.attempt.node.defaultChild as CfnResource;
    this._attemptLogicalId = attemptResource.logicalId;

    if (this.ownBucket) schedule.node.addDependency(this.ownBucket);
    this.attempt.node.addDependency(schedule);
    links.forEach((link, index) => link.node.addDependency(links[index - 1] ?? this.attempt));
    for (const resource of [attemptResource, ...links]) renameWhenChanged(resource, identity);
  }

  /** Starts the clock only after these resources are done. The watchdog is still created beside them. */
  public startAfter(...dependencies: IDependable[]): void {
    this.attempt.node.addDependency(...dependencies);
  }

  /**
   * Installs `cdk-etcd-agent` from the machine's user data, and grants its role the work. Commands that are added to
   * the user data afterwards can call the agent with no options.
   *
   * The user data changes with the inputs, so have that replace the machine. Given a construct, the wait also starts
   * only after it, which must therefore not depend on the wait.
   */
  public addAgentTo(machine: HeartbeatMachine): void {
    const { userData, role } = machine;
    if (this.equipped.has(userData)) return;
    if (userData.render().startsWith('<powershell>')) {
      throw invalid(this, "the machine's user data", 'PowerShell', 'Use an Amazon Linux 2023 image.');
    }
    if (Construct.isConstruct(machine)) this.follow(machine);
    this.equipped.add(userData);
    this.node.addValidation({ validate: () => oversizedUserData(userData) });
    this.grants.work(role);
    userData.addCommands(
      ...installAgentCommands(this, { machine: role, waitAddress: this.waitAddress, worker: 'worker' }),
      `export CDK_ETCD_WAIT=${shellWord(this.workerAddress)}`,
    );
  }

  /**
   * Does what `addAgentTo` does, then runs a command under the agent, as root and in the background. A reboot starts
   * the command again unless it had ended. The command counts as an input.
   *
   * @param command the program and its arguments, which no shell interprets
   */
  public runOn(machine: HeartbeatMachine, command: string[]): void {
    if (!command[0]?.trim()) {
      throw invalid(
        this,
        'command',
        JSON.stringify(command),
        "Give a program and its arguments: ['migrate', '--all'].",
      );
    }
    if (this.command) {
      const fix = `This wait already runs '${this.command[0]}', and its first outcome ends it. Give each command a wait.`;
      throw invalid(this, 'command', command.join(' '), fix);
    }
    this.addAgentTo(machine);
    this.command = [...command];
    const name = Names.uniqueResourceName(this, { maxLength: 64 });
    machine.userData.addCommands(...workServiceCommands(name, this.workerAddress, command));
  }

  private follow(machine: IConstruct): void {
    if (Stack.of(machine) !== Stack.of(this)) {
      const fix = "Put the wait in the machine's stack: the machine needs its address, so could start only after it.";
      throw invalid(this, 'the machine', machine.node.path, fix);
    }
    // What the machine itself waits for, such as a database, is not the worker's silence.
    this.startAfter(machine);
    if (this.ownBucket) machine.node.defaultChild?.node.addDependency(this.ownBucket);
    warnUnlessReplaced(machine);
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
