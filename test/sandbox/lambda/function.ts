import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Cloud } from '../cloud';
import { messageOf } from '../errors';
import { privateNames } from '../resources/dns';
import { ProcessGroup } from '../support/process-group';

export interface FunctionConfig {
  readonly name: string;
  readonly logicalId: string;
  readonly codeDirectory: string;
  /** Holds the AWS SDK, which Lambda's runtime provides, and nothing else. */
  readonly runtimeModules: string;
  readonly handler: string;
  readonly roleName: string;
  readonly isInVpc: boolean;
  readonly timeoutSeconds: number;
  readonly memoryMiB: number;
  readonly environment: Readonly<Record<string, string>>;
}

interface Outcome {
  readonly result?: unknown;
  readonly error?: string;
}

const RETRY_DELAYS_MS = [60_000, 120_000];

/** One version of a function, with a process for each invocation that is under way. Idle ones are kept warm. */
export class LambdaFunction {
  readonly arn: string;
  private readonly workers = new Set<ProcessGroup>();
  private readonly idle = new Set<ProcessGroup>();
  private stopped = false;

  constructor(
    private readonly cloud: Cloud,
    private config: FunctionConfig,
  ) {
    this.arn = cloud.arn('lambda', `function:${config.name}`);
  }

  /** Invocations that are under way finish on the old code. */
  async reconfigure(config: FunctionConfig): Promise<void> {
    this.config = config;
    await Promise.all([...this.idle].map((worker) => this.retire(worker)));
  }

  /** An asynchronous invocation, which Lambda tries twice more if it fails. Resolves after the first attempt. */
  async deliver(event: unknown, attempt = 0): Promise<void> {
    if (this.stopped) return;
    const { error } = await this.invoke(event);
    if (error === undefined || this.stopped) return;
    this.log(`Invoke Error ${error}`);
    const delayMs = RETRY_DELAYS_MS[attempt];
    if (delayMs) this.cloud.clock.after(delayMs, () => this.deliver(event, attempt + 1));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.interrupt();
  }

  /** Kills its processes, which fails the invocations that are under way. */
  async interrupt(): Promise<void> {
    await Promise.all([...this.workers].map((worker) => this.retire(worker)));
  }

  async invoke(event: unknown): Promise<Outcome> {
    const { config } = this;
    const [worker = this.startWorker()] = this.idle;
    this.idle.delete(worker);
    const timeoutMs = config.timeoutSeconds * 1000;
    const context = {
      awsRequestId: randomUUID(),
      functionName: config.name,
      functionVersion: '$LATEST',
      invokedFunctionArn: this.arn,
      memoryLimitInMB: String(config.memoryMiB),
      logGroupName: `/aws/lambda/${config.name}`,
      logStreamName: 'sandbox',
    };
    const names = config.isInVpc ? privateNames(this.cloud) : {};

    let timer: NodeJS.Timeout | undefined;
    const outcome = await new Promise<Outcome & { broken?: boolean }>((resolve) => {
      // Real time: a jump of the clock gives the function no time to run in.
      const timedOut = { error: `Task timed out after ${config.timeoutSeconds.toFixed(2)} seconds`, broken: true };
      timer = setTimeout(() => resolve(timedOut), timeoutMs);
      worker.leader.once('message', resolve);
      worker.exited.catch(messageOf).then((code) => resolve({ error: `Runtime exited: ${code}`, broken: true }));
      worker.leader.send({ event, context, names, deadline: Date.now() + timeoutMs }, () => undefined);
    });
    clearTimeout(timer);
    if (outcome.broken || config !== this.config) await this.retire(worker);
    else this.idle.add(worker);
    return outcome;
  }

  private startWorker(): ProcessGroup {
    const { config } = this;
    const { endpoint, credentials } = this.cloud.clientConfig(config.roleName);
    const worker = new ProcessGroup(this.cloud.regions.executables.node24, [join(__dirname, 'runtime.mjs')], {
      cwd: config.codeDirectory,
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
      env: {
        ...config.environment,
        _HANDLER: config.handler,
        LAMBDA_TASK_ROOT: config.codeDirectory,
        NODE_PATH: config.runtimeModules,
        AWS_LAMBDA_FUNCTION_NAME: config.name,
        AWS_REGION: this.cloud.region,
        AWS_DEFAULT_REGION: this.cloud.region,
        AWS_ACCESS_KEY_ID: credentials.accessKeyId,
        AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
        AWS_SESSION_TOKEN: credentials.sessionToken,
        AWS_ENDPOINT_URL: endpoint,
        AWS_CONFIG_FILE: '/dev/null',
        AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
        AWS_EC2_METADATA_DISABLED: 'true',
      },
    });
    for (const input of [worker.leader.stdout, worker.leader.stderr]) {
      if (input) createInterface({ input }).on('line', (line) => this.log(line));
    }
    worker.leader.once('exit', () => {
      this.idle.delete(worker);
      // A request that it left on the wire would otherwise be judged after its role had gone.
      this.cloud.principals.revoke(credentials.accessKeyId);
    });
    this.workers.add(worker);
    return worker;
  }

  private async retire(worker: ProcessGroup): Promise<void> {
    this.idle.delete(worker);
    await worker.kill();
    this.workers.delete(worker);
  }

  private log(line: string): void {
    this.cloud.lambdaOutput.push(`${this.config.logicalId}: ${line}`);
  }
}
